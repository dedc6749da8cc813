// Passes that let one value do for several.
#include "autodd/languages/python/passes.h"

enum { MAX_LOOK_BACK = 16, MAX_STRANGERS = 3, LEAST_SHARED_TOKENS = 6 };

// Whether both are calls of the same function, as two buffers are.
static bool are_alike(const struct py_tree *tree, uint32_t a, uint32_t b) {
    return py_node(tree, a)->kind == PY_CALL && py_node(tree, b)->kind == PY_CALL &&
           py_same_text(tree, a + 1, b + 1);
}

// The chance that a variable can stand for an expression; 0 if nothing speaks for it.
static float likeness(const struct py_tree *tree, uint32_t definition, uint32_t expression) {
    uint32_t value = py_assigned_value(tree, definition);
    return !value                                  ? 0
           : py_same_text(tree, value, expression) ? 0.9f
           : are_alike(tree, value, expression)    ? 0.35f
                                                   : 0;
}

static bool is_variable(const struct pass_context *c, uint32_t n) {
    return c->names->of[n].defines &&
           (py_node(c->tree, n)->kind == PY_NAME || py_node(c->tree, n)->kind == PY_PARAMETER);
}

// Whether the variable has its value by the time that `place` is evaluated.
static bool is_at_hand(const struct pass_context *c, uint32_t definition, uint32_t place) {
    const struct py_node *node = py_node(c->tree, definition);
    return (node->statement != py_node(c->tree, place)->statement) &&
           py_lookup(c->names, c->names->of[place].scope, c->names->of[definition].word) ==
               c->names->of[definition].defines;
}

static uint64_t variant_for(const struct pass_context *c, uint32_t definition) {
    return py_origin(c->tree, py_node(c->tree, definition)->name);
}

static void merge(struct pass_context *c, uint32_t gone, uint32_t kept, float chance) {
    if (py_replace_uses(c, c->names->of[gone].defines, py_name_text(c, kept), BINDS_ATOM)) {
        py_delete(c, py_node(c->tree, gone)->statement);
        py_emit_cut(c, gone, variant_for(c, kept), chance);
    }
    py_discard(c);
}

// Calls `propose` for each node, with the variables that were defined last before it.
static void with_recent_variables(struct pass_context *c,
                                  void (*propose)(struct pass_context *c, uint32_t n, const uint32_t *recent,
                                                  size_t count)) {
    py_nodes variables = {0};
    PY_FOR_NODES(n, c->tree) {
        size_t count = variables.len < MAX_LOOK_BACK ? variables.len : MAX_LOOK_BACK;
        if (count)
            propose(c, n, variables.items + variables.len - count, count);
        if (is_variable(c, n) && py_symbol(c->names, c->names->of[n].defines)->definitions.items[0] == n)
            vec_push(&variables, n);
    }
    vec_release(&variables);
}

static void propose_merge(struct pass_context *c, uint32_t target, const uint32_t *recent, size_t count) {
    uint32_t symbol = c->names->of[target].defines, value = py_assigned_value(c->tree, target);
    if (!value || !c->unit->lives[symbol] || py_sole_definition(c->names, symbol) != target)
        return;
    for (int strangers = 0; count--;) {
        uint32_t other = recent[count], rival = c->names->of[other].defines;
        float chance = likeness(c->tree, other, value);
        if (!is_at_hand(c, other, target) || (!chance && strangers++ >= MAX_STRANGERS))
            continue;
        merge(c, target, other, chance ? chance : 0.1f);
        if (py_assigned_value(c->tree, other) && c->unit->lives[rival] &&
            py_sole_definition(c->names, rival) &&
            py_symbol(c->names, rival)->uses.items[0] >= py_node(c->tree, value)->after)
            merge(c, other, target, chance ? chance : 0.05f);
    }
}

void py_propose_merges(struct pass_context *c) {
    with_recent_variables(c, propose_merge);
}

// Variables that look the part are for an early stage, and the others for the last.
static void propose_variable(struct pass_context *c, uint32_t n, const uint32_t *recent, size_t count) {
    const struct py_node *node = py_node(c->tree, n);
    if (!py_is_expression(node) || node->role == AS_CALLEE || node->kind == PY_CONSTANT ||
        node->kind == PY_DICT || py_node(c->tree, node->parent)->kind == PY_EVALUATE ||
        (node->kind != PY_CALL && py_is_imported(c->names, n)))
        return;
    for (int strangers = 0; count--;) {
        float chance = likeness(c->tree, recent[count], n);
        if (!is_at_hand(c, recent[count], n) || (!chance != (c->pass->stage == STAGE_LAST)) ||
            (!chance && strangers++ >= MAX_STRANGERS))
            continue;
        py_replace(c, n, py_name_text(c, recent[count]), BINDS_ATOM);
        py_drop_unless_gain(c, py_emit_cut(c, n, variant_for(c, recent[count]), chance ? chance : 0.03f));
    }
}

void py_propose_variables(struct pass_context *c) {
    with_recent_variables(c, propose_variable);
}

// Gives `kept` a variable in front of the statement of `first`, which then stands for both it and `second`.
static void share(struct pass_context *c, uint32_t first, uint32_t second, uint32_t kept, float chance) {
    unsigned tried = 0;
    const char *name = py_free_name(c, &tried);
    py_insert_before(c, py_node(c->tree, first)->statement, py_format(c, "%s = %s", name, py_text(c, kept)));
    py_replace(c, first, name, BINDS_ATOM);
    py_replace(c, second, name, BINDS_ATOM);
    struct edit *edit = py_emit(c, second, kept == first, chance);
    if (edit) // its rivals would take the same name
        edit->alone = true;
}

void py_propose_shared_values(struct pass_context *c) {
    py_nodes earlier = {0};
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        if (!py_is_expression(node) || py_size(node) < LEAST_SHARED_TOKENS || node->role == AS_CALLEE ||
            c->unit->marks[n].hot || py_is_elif(c->tree, node->statement) ||
            py_node(c->tree, node->parent)->kind == PY_EVALUATE ||
            c->names->of[n].scope != c->names->of[node->statement].scope)
            continue;
        for (size_t i = earlier.len; i-- > 0 && earlier.len - i <= MAX_LOOK_BACK;) {
            uint32_t other = earlier.items[i];
            if (c->names->of[other].scope != c->names->of[n].scope || py_contains(c->tree, other, n))
                continue;
            if (py_same_text(c->tree, other, n)) {
                share(c, other, n, other, 0.8f);
            } else if (are_alike(c->tree, other, n)) {
                share(c, other, n, other, 0.12f);
                share(c, other, n, n, 0.1f);
            }
        }
        vec_push(&earlier, n);
    }
    vec_release(&earlier);
}
