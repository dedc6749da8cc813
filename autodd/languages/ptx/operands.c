// Shrinks inside PTX's statements: parameters with their arguments, operands, modifiers and registers.
#include <string.h>

#include "autodd/languages/ptx/passes.h"
#include "autodd/languages/ptx/usage.h"

enum { MAX_CALLS = 64, MAX_PARAMETERS = 256 };

static void draft_item(struct pass_context *c, uint32_t open, size_t index, span_vec *items) {
    split_list(c->unit, open, items);
    if (index < items->len)
        draft_delete_item(c, items->items[index].first, items->items[index].end);
}

static bool is_unused_parameter(const struct ptx_usage *usage, struct span parameter, uint32_t end) {
    const struct pass_context *c = usage->c;
    for (uint32_t t = parameter.first; t < parameter.end; t++)
        if (c->at[t].kind == TOKEN_NAME && !ptx_is_directive(c->tokens, t))
            return !ptx_next_use(usage, t, end);
    return true;
}

// Index SIZE_MAX stands for the result. Declarations are "(result) name (parameters)", and calls have commas
// too.
static void propose_parameter(struct pass_context *c, const struct ptx_usage *usage, uint32_t name,
                              size_t index, span_vec *items) {
    int budget = MAX_CALLS;
    for (uint32_t t = usage->first[c->at[name].word]; t && budget--; t = usage->next[t]) {
        uint32_t open = t + 1 + (c->at[t + 1].word == ','), close = t - 1 - (c->at[t - 1].word == ',');
        if (index != SIZE_MAX && token_opens(c->tokens, open, '('))
            draft_item(c, open, index, items);
        else if (index == SIZE_MAX && c->at[close].word == ')' && c->at[close].partner)
            draft_delete(c, c->at[close].partner, t);
    }
}

void propose_ptx_parameters(struct pass_context *c) {
    struct ptx_usage usage;
    ptx_usage_init(&usage, c);
    span_vec parameters = {0}, items = {0};
    FOR_STATEMENTS (function, c) {
        if (function->kind != PTX_FUNCTION || !function->name)
            continue;
        parameters.len = 0;
        if (function->parameters)
            split_list(c->unit, function->parameters, &parameters);
        for (size_t i = 0; i < parameters.len && parameters.len <= MAX_PARAMETERS; i++) {
            if (!is_unused_parameter(&usage, parameters.items[i], function->end))
                continue;
            propose_parameter(c, &usage, function->name, i, &items);
            draft_emit(c, parameters.items[i].first, 0, prior_of_deletion(c, 0.95f));
        }
        propose_parameter(c, &usage, function->name, SIZE_MAX, &items);
        draft_emit(c, function->name, 0, 0.4f);
    }
    vec_release(&parameters);
    vec_release(&items);
    ptx_usage_release(&usage);
}

// The last modifier is the type, which has to stay.
static void propose_modifiers(struct pass_context *c, uint32_t opcode) {
    const char *text = c->unit->text, *end = text + token_stop(c->tokens, opcode);
    const char *dot = memchr(text + c->at[opcode].start, '.', token_text(c->tokens, opcode).len);
    for (const char *next; dot; dot = next) {
        next = memchr(dot + 1, '.', (size_t)(end - dot - 1));
        if (!next && end - dot > 2 && strchr("bsuf", dot[1]) && dot[2] >= '1' && dot[2] <= '8')
            break;
        const char *stop = next ? next : end;
        draft_replace_bytes(c, (uint32_t)(dot - text), (uint32_t)(stop - text), "");
        struct edit *edit =
            draft_emit(c, opcode, hash_text(text_format(c, "%.*s", (int)(stop - dot), dot)), 0.25f);
        if (edit)
            edit->gain = 2;
    }
}

static void propose_instruction(struct pass_context *c, const struct ptx_statement *statement) {
    propose_deletion(c, statement->first, statement->name, 0.5f);
    propose_modifiers(c, statement->name);
    for (uint32_t t = statement->name + 1; t < statement->end; t++) {
        if (c->at[t].word == '+' && c->at[t + 1].kind == TOKEN_NUMBER)
            propose_deletion(c, t, t + 2, 0.8f);
        if ((c->at[t].kind == TOKEN_NAME || c->at[t].kind == TOKEN_NUMBER) &&
            (c->at[t - 1].word == ',' || c->at[t - 1].word == '[')) {
            draft_replace(c, t, t + 1, "0");
            draft_emit(c, t, 1, 0.35f);
        }
    }
}

// Linkage, alignment, array bounds, initializers and tuning directives such as .maxntid.
static void propose_decorations(struct pass_context *c, const struct ptx_statement *statement) {
    uint32_t end =
        statement->body ? statement->body : statement->end - (c->at[statement->end - 1].word == ';');
    for (uint32_t t = statement->first; t < end; t++) {
        uint32_t past = t + 1;
        while (past < end && (c->at[past].kind == TOKEN_NUMBER ||
                              (c->at[past].word == ',' && c->at[past + 1].kind == TOKEN_NUMBER)))
            past++;
        if (c->at[t].word == '=') {
            propose_deletion(c, t, end, 0.8f);
            break;
        }
        if (token_opens(c->tokens, t, '[') || (token_opens(c->tokens, t, '(') && c->at[t + 1].word == ')'))
            propose_deletion(c, t, token_skip(c->tokens, t), 0.4f);
        else if (ptx_is_directive(c->tokens, t) &&
                 (past > t + 1 || token_is(c->tokens, t, ".visible") || token_is(c->tokens, t, ".weak") ||
                  token_is(c->tokens, t, ".ptr")))
            propose_deletion(c, t, past, 0.7f);
        t = past - 1;
    }
}

void propose_ptx_operands(struct pass_context *c) {
    FOR_STATEMENTS (statement, c) {
        if (statement->kind == PTX_INSTRUCTION && statement->name)
            propose_instruction(c, statement);
        else if (statement->kind == PTX_FUNCTION || statement->kind == PTX_DECLARATION ||
                 token_is(c->tokens, statement->first, ".address_size"))
            propose_decorations(c, statement);
    }
}

// Lets one register do for a whole family such as %r<10>.
void propose_ptx_registers(struct pass_context *c) {
    struct ptx_usage usage;
    ptx_usage_init(&usage, c);
    FOR_STATEMENTS (statement, c) {
        uint32_t name = statement->name;
        if (statement->kind != PTX_DECLARATION || c->at[name + 1].word != '<' || c->at[name + 3].word != '>')
            continue;
        draft_delete(c, name + 1, name + 4);
        for (uint32_t t = name; (t = ptx_next_use(&usage, t, c->tokens->end));)
            draft_replace(c, t, t + 1, text_of(c, name, name + 1));
        draft_emit(c, name, 0, 0.6f);
    }
    ptx_usage_release(&usage);
}
