// Lets an earlier class, function or variable take over the uses of a later one.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MERGE_CANDIDATES = 2 };

static void propose_merging(struct pass_context *c, uint32_t n, uint32_t into, const index_vec *uses) {
    const char *name = text_of(c, c->nodes[into].name, c->nodes[into].name + 1);
    for (size_t i = 0; i < uses->len; i++)
        draft_replace(c, uses->items[i], uses->items[i] + 1, name);
    draft_delete_declarations(c, names_declared_by(c->unit, n));
    draft_emit(c, c->nodes[n].name, unit_origin(c->unit, c->nodes[into].name), 0.15f);
}

void propose_merges(struct pass_context *c) {
    uint32_t recent[NODE_EXPRESSION + 1][MERGE_CANDIDATES] = {{0}};
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        enum node_kind kind = node->kind == NODE_PARAMETER ? NODE_VARIABLE
                              : node->kind == NODE_ALIAS   ? NODE_CLASS
                                                           : node->kind;
        if ((kind != NODE_CLASS && kind != NODE_FUNCTION && kind != NODE_VARIABLE) ||
            node->flags & (NODE_IS_OPERATOR | NODE_IS_KERNEL) || !leads_few_declarations(c, n))
            continue;
        for (int i = 0; i < MERGE_CANDIDATES; i++) {
            const struct node *other = &c->nodes[recent[kind][i]];
            bool is_visible = recent[kind][i] && node_holds(&c->nodes[other->parent], node->first) &&
                              !node_holds(other, node->first);
            if (is_visible && !other->header == !node->header && node->kind != NODE_PARAMETER &&
                find_outside_uses(c, n, &uses) && uses.len)
                propose_merging(c, n, recent[kind][i], &uses);
        }
        recent[kind][1] = recent[kind][0];
        recent[kind][0] = n;
    }
    vec_release(&uses);
}
