#include "autodd/languages/cuda/syntax/branches.h"

#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/directives.h"

static uint32_t branch_of(const struct pass_context *c, uint32_t control, int skipped) {
    FOR_CHILDREN (child, c->nodes, control)
        if (c->nodes[child].flags & NODE_IS_BRANCH && !skipped--)
            return child;
    return 0;
}

static void draft_only_branch(struct pass_context *c, uint32_t control, uint32_t branch) {
    const struct node *node = &c->nodes[control];
    draft_keep_only(c, (struct span){node->first - is_attached_pragma(c->tokens, node->first - 1), node->end},
                    (struct span){c->nodes[branch].first, c->nodes[branch].end});
}

void draft_known_condition(struct pass_context *c, uint32_t control, bool holds) {
    uint32_t branch = branch_of(c, control, !holds);
    if (!branch)
        draft_delete_node(c, control);
    else if (c->at[c->nodes[control].first].word == KW_IF)
        draft_only_branch(c, control, branch);
}

uint32_t counter_of(const struct unit *unit, uint32_t loop) {
    const struct node *node = &unit->nodes[loop], *counter = node + 1;
    return node->kind == NODE_CONTROL && unit->at[node->first].word == KW_FOR && node->after > loop + 1 &&
                   counter->kind == NODE_VARIABLE && counter->flags & NODE_EMBEDDED && counter->name &&
                   unit->at[counter->value].word == '='
               ? loop + 1
               : 0;
}

bool draft_single_round(struct pass_context *c, uint32_t loop, const char *value) {
    uint32_t counter = counter_of(c->unit, loop), body = branch_of(c, loop, 0);
    index_vec uses = {0};
    bool fits = counter && body && find_outside_uses(c, counter, &uses);
    for (size_t i = 0; fits && i < uses.len; i++) {
        if (!node_holds(&c->nodes[body], uses.items[i]))
            continue;
        fits = !is_changed_at(c, uses.items[i]);
        draft_replace(c, uses.items[i], uses.items[i] + 1, value);
    }
    vec_release(&uses);
    if (fits)
        draft_only_branch(c, loop, body);
    else
        draft_discard(c);
    return fits;
}

bool has_no_branches(const struct unit *unit, const struct node *statement) {
    for (uint32_t t = statement->first; t < statement->end; t++)
        if (statement->kind == NODE_CONTROL || unit->at[t].word == '?' || unit->at[t].word == KW_AND ||
            unit->at[t].word == KW_OR)
            return false;
    return true;
}

uint32_t end_of_sequel(const struct unit *unit, uint32_t n) {
    const struct node *nodes = unit->nodes;
    for (uint32_t next; (next = nodes[n].after) < nodes[nodes[n].parent].after &&
                        nodes[next].kind != NODE_LABEL && nodes[next].kind != NODE_DIRECTIVE;)
        n = next;
    return nodes[n].end;
}
