#include "autodd/languages/cuda/semantic/with_uses.h"

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_DEPENDENTS = 48 };

uint32_t removable_around(const struct pass_context *c, uint32_t t) {
    uint32_t n = c->unit->owner[t];
    while (c->nodes[n].flags & NODE_EMBEDDED || c->nodes[n].kind == NODE_PARAMETER ||
           c->nodes[n].kind == NODE_TEMPLATE_PARAMETER || c->nodes[n].kind == NODE_LAMBDA)
        n = c->nodes[n].parent;
    return n;
}

// A loop need not go with what only its bound uses.
static bool draft_plain_bound(struct pass_context *c, uint32_t use) {
    const struct node *loop = &c->nodes[c->unit->owner[use]];
    if (loop->kind != NODE_CONTROL || c->at[loop->first].word != KW_FOR || !loop->parameters)
        return false;
    uint32_t close = c->at[loop->parameters].partner;
    uint32_t start = token_find(c->tokens, loop->parameters + 1, close, ';');
    uint32_t end = token_find(c->tokens, start + 1, close, ';'),
             less = token_find(c->tokens, start, end, '<');
    if (use <= less || use >= end || c->at[less].partner)
        return false;
    draft_replace(c, less + 1, end, "2");
    return true;
}

static bool add_dependents(struct pass_context *c, uint32_t n, index_vec *doomed) {
    index_vec uses = {0};
    bool fits = names_uses(c->names, names_declared_by(c->unit, n), MAX_COUPLED_USES, &uses);
    for (size_t i = 0; i < uses.len && fits; i++) {
        bool is_covered = false;
        for (size_t k = 0; k < doomed->len && !is_covered; k++)
            is_covered = node_holds(&c->nodes[doomed->items[k]], uses.items[i]);
        if (!is_covered && !draft_plain_bound(c, uses.items[i]))
            vec_push(doomed, removable_around(c, uses.items[i]));
        fits = vec_last(doomed) && doomed->len <= MAX_DEPENDENTS;
    }
    vec_release(&uses);
    for (uint32_t child = 0; fits && (child = next_shared_name(c, n, child));)
        fits = add_dependents(c, child, doomed);
    return fits;
}

float draft_delete_with_uses(struct pass_context *c, uint32_t n) {
    index_vec doomed = {0};
    vec_push(&doomed, n);
    if (leads_few_declarations(c, n))
        for (uint32_t other = n; (other = c->names->next_declaration[other]);)
            vec_push(&doomed, other);
    bool fits = true;
    for (size_t i = 0; i < doomed.len && fits; i++)
        fits = add_dependents(c, doomed.items[i], &doomed);
    size_t count = fits ? doomed.len : 0;
    if (!fits)
        draft_discard(c);
    float compiles = count ? 0.5f + 0.45f / (float)count : 0;
    for (size_t i = 0; i < count; i++) {
        draft_delete_node(c, doomed.items[i]);
        // Nothing shows who needs a constructor or an operator.
        if (c->nodes[doomed.items[i]].flags & (NODE_IS_STRUCTOR | NODE_IS_OPERATOR))
            compiles *= 0.3f;
        else if (holds_deduced_result(c, doomed.items[i]))
            compiles *= 0.15f;
    }
    vec_release(&doomed);
    return compiles;
}

void draft_emit_with_uses(struct pass_context *c, uint32_t anchor, float compiles) {
    uint64_t variant = mix_numbers(c->draft.len, 1);
    draft_emit(c, anchor, variant, prior_of_deletion(c, compiles));
}

// Derived classes call it by its class's name.
static void propose_constructor(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    index_vec uses = {0};
    if (c->nodes[node->parent].kind != NODE_CLASS || c->at[node->name - 1].word == '~')
        return;
    bool are_few = find_outside_uses(c, node->parent, &uses);
    for (size_t i = 0; are_few && i < uses.len; i++) {
        uint32_t owner = c->unit->owner[uses.items[i]];
        if (c->nodes[owner].kind == NODE_INITIALIZER && c->nodes[owner].first == uses.items[i])
            draft_delete_node(c, owner);
    }
    vec_release(&uses);
    if (!c->draft.len)
        return;
    draft_delete_node(c, n);
    draft_emit_with_uses(c, node->name, 0.5f);
}

void propose_declarations_with_uses(struct pass_context *c) {
    FOR_NODES (n, c) {
        if (c->nodes[n].kind == NODE_FUNCTION && c->nodes[n].flags & NODE_IS_STRUCTOR && !c->runs)
            propose_constructor(c, n);
        if (c->nodes[n].kind == NODE_NAMESPACE || !node_is_item(c->unit, n) ||
            !declares_something_used(c, n) || (c->nodes[n].name && !leads_few_declarations(c, n)))
            continue;
        float compiles = draft_delete_with_uses(c, n);
        if (compiles > 0)
            draft_emit_with_uses(c, c->nodes[n].first, compiles * 0.9f);
    }
}
