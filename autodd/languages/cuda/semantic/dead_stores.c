// For programs that are run: removes a variable or a field that nothing reads, with the stores to it.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

// The statement or initializer that only sets what is named at `t`, or a part of it; or 0.
static uint32_t store_at(const struct pass_context *c, uint32_t t) {
    uint32_t n = c->unit->owner[t], after = t + 1;
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_INITIALIZER && node->first == t)
        return n;
    while (token_opens(c->tokens, after, '[') ||
           (c->at[after].word == '.' && c->at[after + 1].kind == TOKEN_NAME))
        after = token_skip(c->tokens, after) + (c->at[after].word == '.');
    bool sets = word_assigns(c->at[after].word) || (word_steps(c->at[after].word) && after + 2 == node->end);
    return node->kind == NODE_EXPRESSION && sets && use_extent(c, t).first == node->first ? n : 0;
}

// A store through it would outlive it.
static bool leads_elsewhere(const struct pass_context *c, const struct node *variable, uint32_t use) {
    return token_find(c->tokens, variable->first, variable->name, '&') < variable->name ||
           (c->at[use + 1].word == '[' && c->at[variable->name + 1].word != '[');
}

static void propose_variable(struct pass_context *c, uint32_t n, const index_vec *uses) {
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t store = store_at(c, uses->items[i]);
        if (!store || leads_elsewhere(c, &c->nodes[n], uses->items[i])) {
            draft_discard(c);
            return;
        }
        draft_delete_node(c, store);
    }
    draft_delete_node(c, n);
    bool is_hot = false;
    for (size_t i = 0; i < uses->len; i++)
        is_hot |= range_is_hot(c, uses->items[i], uses->items[i] + 1);
    prior_of_deletion(c, 1); // for what it releases
    draft_emit(c, c->nodes[n].name, uses->len, is_hot ? 0.2f : 0.95f);
}

void propose_dead_stores(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c)
        if (c->runs && c->nodes[n].kind == NODE_VARIABLE && c->nodes[n].name &&
            !(c->nodes[n].flags & NODE_EMBEDDED) && find_outside_uses(c, n, &uses) && uses.len)
            propose_variable(c, n, &uses);
    vec_release(&uses);
}
