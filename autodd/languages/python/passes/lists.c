// Removes an argument, an item, an entry, a decorator, an annotation, a default or the name of a keyword.
#include "autodd/languages/python/passes.h"

// The chance that the program runs without the node; 0 if it is no such part.
static float chance_without(const struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n), *parent = py_node(c->tree, node->parent);
    if (node->kind == PY_PARAMETER || node->kind == PY_ALIAS)
        return 0;
    switch (node->role) {
    case AS_KEYWORD:
        return 0.6f;
    case AS_ARGUMENT:
        if (c->names->of[node->parent].function)
            return 0.05f;
        return py_next_alike(c->tree, n) ? 0.04f : parent->child == node->previous ? 0.08f : 0.25f;
    case AS_ITEM:
        return node->stores ? 0.03f : 0.25f;
    case AS_KEY:
        return parent->kind == PY_DICT ? 0.3f : 0;
    case AS_DECORATOR:
        return 0.15f;
    case AS_ANNOTATION:
        return py_is_in_kernel(c->unit, n) || parent->kind == PY_ASSIGN ? 0.2f : 0.9f;
    case AS_DEFAULT:
    case AS_FILTER:
        return 0.35f;
    case AS_MESSAGE:
        return 0.7f;
    case AS_HANDLER:
        return node->next || py_previous_alike(c->tree, n) ? 0.6f : 0;
    case AS_TARGET:
        return parent->kind == PY_WITH ? 0.3f : 0;
    default:
        return 0;
    }
}

// `f(a, axis=1)` becomes `f(a, 1)`.
static void propose_positional(struct pass_context *c, uint32_t keyword) {
    const struct py_node *node = py_node(c->tree, keyword);
    if (!c->names->of[keyword].word || py_node(c->tree, node->previous)->kind == PY_KEYWORD)
        return;
    py_replace_bytes(c, node->name, py_bytes(c->tree, py_node(c->tree, node->child)->outer).start, "");
    py_emit(c, keyword, 1, 0.35f);
}

// Of several entries or items, all but one, which is quicker than each by itself.
static void propose_halves(struct pass_context *c, uint32_t list) {
    enum { LEAST_ITEMS = 4 };
    py_nodes items = {0};
    PY_FOR_CHILDREN(n, c->tree, list)
    if (py_node(c->tree, n)->role == AS_ITEM || py_node(c->tree, n)->role == AS_KEY)
        vec_push(&items, n);
    for (size_t half = 0; half < 2 && items.len >= LEAST_ITEMS; half++) {
        for (size_t i = half * items.len / 2; i < (half + 1) * items.len / 2; i++)
            py_delete(c, items.items[i]);
        py_emit_cut(c, list, 2 * items.len + half, 0.2f);
    }
    vec_release(&items);
}

void py_propose_lists(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        float chance = chance_without(c, n);
        if (chance) {
            py_delete(c, n);
            py_emit_cut(c, n, 0, chance);
        }
        if (node->kind == PY_KEYWORD)
            propose_positional(c, n);
        if (node->kind >= PY_DICT && node->kind <= PY_TUPLE && !node->stores)
            propose_halves(c, n);
        // What is left of `class A(Base)`, and a comma that a shortened list ends with.
        uint32_t last = node->kind == PY_CLASS ? node->head + 2 : node->tokens.end - 2;
        if (node->kind == PY_CLASS && py_token_is(c->tree, last, "(") && py_token_is(c->tree, last + 1, ")"))
            py_delete_tokens(c, last, last + 2);
        else if (node->kind >= PY_DICT && node->kind <= PY_CALL && py_token_is(c->tree, last, ",") &&
                 py_binding_of(c->tree, n) == BINDS_ATOM &&
                 (node->kind != PY_TUPLE || py_node(c->tree, node->child)->next))
            py_delete_tokens(c, last, last + 1);
        py_emit(c, n, 2, 0.98f);
    }
}
