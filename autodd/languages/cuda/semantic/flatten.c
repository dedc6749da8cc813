// Takes the contents out of a namespace, or of a class that serves as one.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

static void draft_unqualify(struct pass_context *c, uint32_t use) {
    const struct node *owner = &c->nodes[c->unit->owner[use]];
    uint32_t start = qualified_name_start(c->tokens, use);
    bool is_first = start + (c->at[start].word == KW_TYPENAME) + (c->at[use - 1].word == KW_SCOPE) == use;
    bool names_member = c->at[use + 1].word == KW_SCOPE;
    if (owner->kind == NODE_USING && (!names_member || (is_first && use + 2 == owner->name)))
        draft_delete_node(c, c->unit->owner[use]);
    else if (names_member)
        draft_delete(c,
                     use - (is_first && c->at[start].word == KW_TYPENAME &&
                            c->at[use - 1].word == KW_TYPENAME &&
                            c->at[use_extent(c, use + 2).end].word != KW_SCOPE),
                     use + 2 + (c->at[use + 2].word == KW_TEMPLATE));
}

static void draft_unwrap(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_NAMESPACE && node->name && c->at[node->name - 1].word == KW_SCOPE)
        draft_delete(c, node->name - 1, node->name + 1);
    else if (node->body)
        draft_keep_only(c, (struct span){node->first, node->end},
                        (struct span){node->body + 1, c->at[node->body].partner});
    else
        draft_delete_node(c, n);
    if (node->kind == NODE_CLASS)
        FOR_CHILDREN (child, c->nodes, n)
            if (c->nodes[child].kind == NODE_LABEL)
                draft_delete_node(c, child);
}

// A class that is only ever a qualifier is a namespace in all but name.
static bool serves_as_namespace(const struct pass_context *c, uint32_t n, const index_vec *uses) {
    if (c->nodes[n].kind != NODE_CLASS)
        return c->nodes[n].kind == NODE_NAMESPACE;
    for (size_t i = 0; i < uses->len; i++)
        if (c->at[uses->items[i] + 1].word != KW_SCOPE)
            return false;
    return uses->len && !c->nodes[n].header && !c->nodes[n].value && !(c->nodes[n].flags & NODE_EMBEDDED);
}

// Joins a namespace to the one just before it.
static void propose_joining(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n], *before = &c->nodes[c->unit->owner[node->first - 1]];
    if (before->kind != NODE_NAMESPACE || before->end != node->first || !node->name ||
        c->names->symbol_of[before->name] != c->names->symbol_of[node->name])
        return;
    draft_delete(c, node->first - 1, node->body + 1);
    draft_emit(c, node->first, 1, 0.99f);
}

void propose_flatten(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        uint32_t symbol = names_declared_by(c->unit, n);
        if (node->kind == NODE_NAMESPACE)
            propose_joining(c, n);
        if ((node->kind != NODE_NAMESPACE && node->kind != NODE_CLASS) ||
            (symbol && c->names->symbols.items[symbol].declaration != n) ||
            !names_uses(
                c->names, symbol,
                node->kind == NODE_CLASS ||
                        c->names->symbols.items[c->names->first_of_word[c->at[node->name].word]].next_of_word
                    ? 4096
                    : SIZE_MAX,
                &uses) ||
            !serves_as_namespace(c, n, &uses))
            continue;
        if (!symbol)
            draft_unwrap(c, n);
        FOR_DECLARATIONS (other, c->names, symbol)
            draft_unwrap(c, other);
        for (size_t i = 0; i < uses.len; i++)
            draft_unqualify(c, uses.items[i]);
        draft_emit(c, node->first, 0, token_is(c->tokens, node->name, "std") ? 0.3f : 0.8f);
    }
    vec_release(&uses);
}
