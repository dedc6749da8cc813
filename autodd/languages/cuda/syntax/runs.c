#include "autodd/languages/cuda/syntax/runs.h"

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/runs.h"

// An edit that removes a declaration with its uses reaches far enough for a shorter sequence.
enum { LONG_SEQUENCE = 64 };

void propose_item_runs(struct pass_context *c, const span_vec *items, float compiles) {
    if (items->len <= LONG_LIST)
        return;
    size_t last = items->len - 1;
    FOR_RUNS (first, size, last) {
        draft_delete(c, items->items[first].first, items->items[run_end(first, size, last)].first);
        draft_emit(c, items->items[first].first, size, prior_of_deletion(c, compiles));
    }
}

static bool is_used_outside(const struct pass_context *c, uint32_t n, struct span run, index_vec *uses) {
    if (!declares_something_used(c, n))
        return false;
    if (!c->nodes[n].name || !find_outside_uses(c, n, uses))
        return true;
    for (size_t i = 0; i < uses->len; i++)
        if (uses->items[i] < run.first || uses->items[i] >= run.end)
            return true;
    return false;
}

// What the rest still names stays, but without a value, which may have needed the others.
static void draft_delete_run(struct pass_context *c, const uint32_t *nodes, size_t count) {
    struct span run = {c->nodes[nodes[0]].first, c->nodes[nodes[count - 1]].end};
    index_vec uses = {0};
    for (size_t i = 0; i < count; i++) {
        const struct node *node = &c->nodes[nodes[i]];
        uint32_t end = node->end - (c->at[node->end - 1].word == ';');
        if (!is_used_outside(c, nodes[i], run, &uses))
            draft_delete_node(c, nodes[i]);
        else if (node->value && node->kind == NODE_ENUMERATOR)
            draft_delete(c, node->value, end);
        else if (node->value && node->kind == NODE_VARIABLE)
            draft_replace(c, node->value, end, c->at[node->type].word == KW_AUTO ? "= 0" : "{}");
    }
    vec_release(&uses);
}

static bool joins_a_sequence(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    enum node_kind around = c->nodes[node->parent].kind;
    if (around == NODE_FUNCTION || around == NODE_LAMBDA || around == NODE_BLOCK)
        return !(node->flags & (NODE_IN_LIST | NODE_EMBEDDED));
    return node->kind == NODE_ENUMERATOR || (node->kind == NODE_VARIABLE && !node->header);
}

// Statements, or variables or enumerators that follow one another.
void propose_runs(struct pass_context *c) {
    index_vec sequence = {0};
    for (uint32_t parent = 0; parent < c->unit->outline.count; parent++) {
        FOR_CHILDREN (n, c->nodes, parent) {
            if (joins_a_sequence(c, n))
                vec_push(&sequence, n);
            if (joins_a_sequence(c, n) && c->nodes[n].after < c->nodes[parent].after)
                continue;
            size_t count = sequence.len > LONG_SEQUENCE ? sequence.len : 0;
            FOR_RUNS (first, size, count) {
                draft_delete_run(c, sequence.items + first, run_end(first, size, count) - first);
                // By its share of the sequence, since a run leaves no other code unreachable.
                float left = 1 - (float)size / (float)count;
                draft_emit(c, c->nodes[sequence.items[first]].first, size, 0.8f * left);
            }
            sequence.len = 0;
        }
    }
    vec_release(&sequence);
}
