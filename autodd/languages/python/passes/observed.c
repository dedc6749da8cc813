// Passes that write down what a run of the program showed.
#include "autodd/languages/python/passes.h"

#include "common/base/str.h"

enum { MAX_DIRECT_CALLS = 12 };

// Whether a statement of a module is part of the way to the failure, and no mere definition.
static bool drives(const struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n);
    return c->unit->marks[n].hot && node->kind != PY_FUNCTION && node->kind != PY_CLASS;
}

// Replaces all that leads to a call that never returned by that call, with the values that it had.
void py_propose_direct_call(struct pass_context *c) {
    int count = 0;
    PY_FOR_NODES(call, c->tree) {
        uint32_t module = c->unit->marks[call].fact.call ? py_enclosing(c->tree, call, PY_MODULE) : 0;
        const char *text = py_observed(c, c->unit->marks[call].fact.call, py_node(c->tree, module)->child);
        if (!text || count++ >= MAX_DIRECT_CALLS)
            continue;
        uint32_t last = 0;
        PY_FOR_CHILDREN(n, c->tree, module) {
            if (drives(c, n) || (c->unit->marks[n].unexecuted && !py_is_frozen(c->unit, n)))
                py_delete(c, n);
            last = n;
        }
        uint32_t end = py_bytes(c->tree, py_node(c->tree, last)->tokens).end;
        if (py_is_deleted(c, last))
            py_insert_before(c, last, text);
        else
            py_replace_bytes(c, end, end, py_format(c, "\n%s", text));
        c->reach = SWEEP_HOT;
        struct edit *edit = py_emit(c, call, py_hash(text), 0.7f);
        if (edit)
            edit->alone = true;
    }
}

static float chance_of(const struct py_fact *fact) {
    return fact->varies ? 0.6f : 0.93f;
}

// Every use of a variable at once, since one alone may free nothing.
static void propose_for_symbol(struct pass_context *c, uint32_t symbol) {
    const py_nodes *uses = &py_symbol(c->names, symbol)->uses;
    float chance = 1;
    if (uses->len < 2 || uses->len > PY_MAX_USES || !c->unit->servers[symbol].len)
        return;
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t use = uses->items[i];
        const struct py_mark *mark = &c->unit->marks[use];
        const char *value = py_observed(c, mark->fact.value, use);
        if (!mark->counts)
            continue;
        if (!value) {
            py_discard(c);
            return;
        }
        py_replace(c, use, value, py_binding_of_value(value));
        chance = chance < chance_of(&mark->fact) ? chance : chance_of(&mark->fact);
    }
    py_emit(c, c->unit->servers[symbol].items[0], 1, chance);
}

void py_propose_values(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        const struct py_fact *fact = &c->unit->marks[n].fact;
        const char *value = py_is_expression(node) ? py_observed(c, fact->value, n) : NULL;
        if (!value || c->unit->marks[n].hot || py_node(c->tree, node->parent)->kind == PY_EVALUATE ||
            (node->role == AS_CALLEE && node->kind != PY_NAME) || node->role == AS_DECORATOR)
            continue;
        py_replace(c, n, value, py_binding_of_value(value));
        py_drop_unless_gain(c, py_emit(c, n, py_hash(value), chance_of(fact)));
    }
    for (uint32_t symbol = 1; symbol < c->names->symbols.len; symbol++)
        propose_for_symbol(c, symbol);
}

// The items of a tuple or a list, or a dictionary's entries as keyword arguments; NULL for any other text.
static const char *as_arguments(struct pass_context *c, const char *text, bool named) {
    struct py_lexer lexer = {.text = text, .end = (uint32_t)strlen(text)};
    struct py_token token, colon;
    if (!(named ? *text == '{' : *text == '(' || *text == '[') || !py_lex(&lexer, &token))
        return NULL;
    struct strbuf out = {0};
    uint32_t taken = token.end, end = token.end;
    for (bool starts_item = true; py_lex(&lexer, &token) && lexer.depth;
         starts_item = text[token.start] == ',' && lexer.depth == 1) {
        uint32_t len = py_word_length(text + token.start + 1);
        if (named && starts_item) {
            if (token.kind != PY_STRING || !len || len + 2 != token.end - token.start ||
                !py_lex(&lexer, &colon))
                break;
            strbuf_addf(&out, "%.*s%.*s=", (int)(token.start - taken), text + taken, (int)len,
                        text + token.start + 1);
            taken = colon.end + (text[colon.end] == ' ');
        }
        end = text[token.start] == ',' ? end : token.end;
    }
    bool is_whole = !lexer.depth && lexer.at == lexer.end && end >= taken;
    const char *arguments =
        is_whole ? py_format(c, "%s%.*s", strbuf_text(&out), (int)(end - taken), text + taken) : NULL;
    strbuf_release(&out);
    return arguments;
}

// `*sizes` and `**options` hide which parameter of the program's own function gets what.
void py_propose_spreads(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        const struct py_fact *fact = &c->unit->marks[node->child].fact;
        bool named = node->kind == PY_KEYWORD && !c->names->of[n].word;
        if ((!named && node->kind != PY_STARRED) || !c->names->of[node->parent].function)
            continue;
        const char *value = fact->varies ? NULL : py_observed(c, fact->value, n);
        const char *arguments = as_arguments(c, py_text(c, node->child), named);
        if (!arguments && value)
            arguments = as_arguments(c, value, named);
        if (!arguments)
            continue;
        struct py_range bytes = py_bytes(c->tree, node->tokens);
        if (*arguments)
            py_replace_bytes(c, bytes.start, bytes.end, arguments);
        else
            py_delete(c, n);
        py_emit(c, n, 0, 0.9f);
    }
}
