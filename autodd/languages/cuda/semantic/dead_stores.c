// For programs that are run: removes a variable or a field that nothing reads, with the stores to it, and
// makes one of two stores in a row.
#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/aggregates.h"
#include "autodd/languages/cuda/semantic/effects.h"
#include "autodd/languages/cuda/semantic/layouts.h"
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
    bool holds_place = holds_a_place(c, n);
    draft_set_exact(c, !holds_place && !may_take_unseen_values(c, n));
    prior_of_deletion(c, 1); // for what it releases
    draft_emit(c, c->nodes[n].name, uses->len, is_hot || holds_place ? 0.2f : 0.95f);
}

void propose_dead_stores(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c)
        if (c->runs && c->nodes[n].kind == NODE_VARIABLE && c->nodes[n].name &&
            !(c->nodes[n].flags & NODE_EMBEDDED) && find_outside_uses(c, n, &uses) && uses.len)
            propose_variable(c, n, &uses);
    vec_release(&uses);
}

// `T x = a; x = b;` becomes `T x = b;`, and `T x = a; x += b;` becomes `T x = a + (b);`.
static void propose_joining(struct pass_context *c, const struct node *variable, const struct node *store) {
    uint32_t name = c->at[variable->name].word, sign = store->first + 1, end = variable->end - 1;
    struct span value = {sign + 1, store->end - 1};
    if (store->kind != NODE_EXPRESSION || c->at[store->first].word != name ||
        !word_assigns(c->at[sign].word) || c->at[variable->name - 1].word == '&' ||
        c->at[variable->name + 1].word == '[' ||
        (variable->value && (c->at[variable->value].word != '=' || c->at[variable->value + 1].word == '{')))
        return;
    for (uint32_t t = value.first; t < value.end; t++)
        if (c->at[t].word == name)
            return;
    struct span first = {variable->value + 1, end};
    if (c->at[sign].word == '=' && !(variable->value && has_effects(c, first))) {
        draft_delete(c, variable->name + 1, sign);
    } else if (c->at[sign].word != '=' && variable->value) {
        struct word joint = token_text(c->tokens, sign);
        draft_replace(c, first.first, value.end,
                      text_format(c, "%s %.*s %s", operand_text(c, first), (int)joint.len - 1, joint.text,
                                  operand_text(c, value)));
    }
    draft_set_exact(c, true);
    draft_emit(c, sign, 0, 0.6f);
}

void propose_joined_stores(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (c->runs && node->kind == NODE_VARIABLE && node->name && !node->flags &&
            node->after < c->nodes[node->parent].after && local_variable_at(c->unit, node->name) == n)
            propose_joining(c, node, &c->nodes[node->after]);
    }
}
