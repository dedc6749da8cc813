#include "autodd/languages/cuda/semantic/effects.h"

#include "autodd/languages/cuda/semantic/uses.h"
#include "common/base/alloc.h"

enum { MAX_TOKENS_READ = 2000, MAX_PATH_PARTS = 16 };

// The token past the members and subscripts that follow the name at `t`.
static uint32_t past_path(const struct pass_context *c, uint32_t t) {
    t++;
    for (int parts = 0; parts < MAX_PATH_PARTS; parts++) {
        if (token_opens(c->tokens, t, '['))
            t = token_skip(c->tokens, t);
        else if ((c->at[t].word == '.' || c->at[t].word == KW_ARROW) && c->at[t + 1].kind == TOKEN_NAME)
            t += 2;
        else
            break;
    }
    return t;
}

static const struct node *declaration_at(const struct pass_context *c, uint32_t t) {
    return &c->nodes[names_declaration_of(c->unit, t)];
}

static bool is_indirect(const struct pass_context *c, const struct node *variable) {
    for (uint32_t t = variable->first; t < variable->name; t++)
        if (word_is_one_of(c->at[t].word, "*&") || c->at[t].word == KW_AND || c->at[t].word == KW_STATIC ||
            c->at[t].word == KW_SHARED || c->at[t].word == KW_AUTO)
            return true;
    return variable->kind == NODE_PARAMETER && c->at[variable->name + 1].word == '[';
}

bool is_written_at(const struct pass_context *c, uint32_t t) {
    uint32_t past = past_path(c, t), after = c->at[past].word;
    const struct node *variable = declaration_at(c, t);
    bool lends_array = variable->name && c->at[variable->name + 1].word == '[' &&
                       word_is_one_of(c->at[t - 1].word, "(,") && word_is_one_of(after, ",)+") &&
                       (past == t + 1 || c->at[token_skip(c->tokens, variable->name + 1)].word == '[');
    return is_changed_at(c, t) || word_assigns(after) || word_steps(after) || lends_array;
}

static bool is_pure_library_function(const struct pass_context *c, uint32_t t) {
    static const char *const names[] = {
        "min",   "max",  "abs",   "fabsf", "fminf",          "fmaxf",
        "fmaf",  "expf", "logf",  "sqrtf", "__int_as_float", "__uint_as_float",
        "__ldg", "size", "empty", "data",  "__fdividef",     "__cvta_generic_to_shared"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (token_is(c->tokens, t, names[i]))
            return true;
    return false;
}

// Reads `range`, in which the variables of `function` may be set at will, since they end with it.
static bool acts(const struct pass_context *c, struct span range, const struct node *function, int *budget);

static bool call_acts(const struct pass_context *c, uint32_t callee, int *budget) {
    const struct symbol *symbols = c->names->symbols.items;
    bool is_known = is_pure_library_function(c, callee);
    for (uint32_t s = c->names->first_of_word[c->at[callee].word]; s; s = symbols[s].next_of_word) {
        FOR_DECLARATIONS (n, c->names, s) {
            const struct node *node = &c->nodes[n];
            if (--*budget < 0 ||
                (node->kind == NODE_FUNCTION &&
                 (!node->body || acts(c, (struct span){node->body, node->end}, node, budget))))
                return true;
            is_known |= node->kind != NODE_VARIABLE;
        }
    }
    return !is_known;
}

static bool acts(const struct pass_context *c, struct span range, const struct node *function, int *budget) {
    for (uint32_t t = range.first; t < range.end; t++) {
        const struct token *token = &c->at[t];
        if (--*budget < 0 || token->word == KW_THROW || token->word == KW_DELETE ||
            token->word == KW_LAUNCH || (word_is_asm(token->word) && token[1].word != '('))
            return true;
        if (token->word == ')' && word_assigns(token[1].word))
            return true;
        if (token->kind != TOKEN_NAME || (token[-1].word == '.' && !call_parentheses(c, t)) ||
            c->nodes[c->unit->owner[t]].name == t)
            continue;
        const struct node *variable = declaration_at(c, t);
        bool is_own = function && node_holds(function, variable->name) && !is_indirect(c, variable);
        bool is_address = token[-1].word == '&' && !word_assigns(c->at[past_path(c, t)].word);
        if (call_parentheses(c, t) ? call_acts(c, t, budget) : !is_own && !is_address && is_written_at(c, t))
            return true;
    }
    return false;
}

bool has_effects(const struct pass_context *c, struct span range) {
    int budget = MAX_TOKENS_READ;
    return acts(c, range, NULL, &budget);
}

bool stays_the_same(const struct pass_context *c, struct span value, struct span range) {
    index_vec uses = {0};
    bool stays = value.end - value.first <= MAX_TOKENS_READ;
    for (uint32_t t = value.first; stays && t < value.end; t++) {
        enum node_kind kind = declaration_at(c, t)->kind;
        if (kind != NODE_VARIABLE && kind != NODE_PARAMETER)
            continue;
        stays = names_uses(c->names, c->names->symbol_of[t], MAX_COUPLED_USES, &uses);
        for (size_t i = 0; stays && i < uses.len; i++)
            stays =
                uses.items[i] < range.first || uses.items[i] >= range.end || !is_written_at(c, uses.items[i]);
    }
    vec_release(&uses);
    return stays;
}
