// Removes the items of argument lists, initializer lists and captures, and makes template arguments plainer.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/syntax/runs.h"

static bool opens_list(const struct pass_context *c, uint32_t t) {
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    if (c->at[t].partner <= t + 1 || t == owner->body || t == owner->header || t == owner->parameters)
        return false;
    if (c->at[t].word == '[')
        return owner->kind == NODE_LAMBDA;
    return c->at[t].word != '(' || ends_operand(c->tokens, t - 1) ||
           word_class(c->at[t - 1].word) == WORD_ATTRIBUTE;
}

static bool looks_like_value(const struct pass_context *c, struct span item) {
    uint32_t last =
        item.end - 1 - (c->at[item.end - 1].word == '>' ? item.end - c->at[item.end - 1].partner : 0);
    enum node_kind kind = last >= item.first && last < item.end
                              ? c->nodes[names_declaration_of(c->unit, last)].kind
                              : NODE_FILE;
    if (kind == NODE_CLASS || kind == NODE_ALIAS || c->at[item.first].word == KW_TYPENAME ||
        c->at[item.first].word == KW_DECLTYPE)
        return false;
    return kind == NODE_VARIABLE || kind == NODE_ENUMERATOR || c->at[item.end - 1].kind == TOKEN_NUMBER ||
           c->at[item.end - 1].word == ')';
}

static void propose_plain_argument(struct pass_context *c, uint32_t open, struct span item) {
    if (item.end == item.first + 1 && c->at[item.first].kind != TOKEN_NAME)
        return;
    bool is_value = c->at[open].word == KW_LAUNCH || looks_like_value(c, item);
    draft_replace(c, item.first, item.end, is_value ? "1" : "int");
    draft_emit(c, item.first - 1, 1, prior_of_deletion(c, c->at[open].word == KW_LAUNCH ? 0.9f : 0.25f));
}

void propose_lists(struct pass_context *c) {
    span_vec items = {0};
    FOR_TOKENS (t, c) {
        if (!opens_list(c, t))
            continue;
        uint32_t word = c->at[t].word;
        split_list(c->unit, t, &items);
        propose_item_runs(c, &items, 0.8f);
        for (size_t i = 0; i < items.len; i++) {
            if (word == '<' || word == KW_LAUNCH)
                propose_plain_argument(c, t, items.items[i]);
            // A function that the file declares loses its arguments along with its parameters.
            if (word == '(' && c->nodes[names_declaration_of(c->unit, t - 1)].kind == NODE_FUNCTION &&
                i + 1 < items.len)
                continue;
            if (word == '(' && items.len == 1 && c->nodes[c->unit->owner[t]].name == t - 1)
                continue;
            if (word != KW_LAUNCH || i > 1)
                draft_delete_item(c, items.items[i].first, items.items[i].end);
            draft_emit(c, items.items[i].first, 0,
                       word == '{' || word == '[' || word == KW_LAUNCH ? 0.5f : 0.08f);
        }
        if (items.len > 1 && word != KW_LAUNCH) {
            draft_delete(c, t + 1, c->at[t].partner);
            draft_emit(c, t, 2, word == '{' ? 0.5f : 0.1f);
        }
    }
    vec_release(&items);
}
