#include "autodd/languages/python/analysis/hazards.h"

#include "common/base/alloc.h"

static bool is_hazardous(const struct py_names *names, uint32_t callee) {
    static const char *const anywhere[] = {"rmtree", "unlink",     "rmdir",       "removedirs",
                                           "Popen",  "check_call", "check_output"};
    static const char *const in_library[] = {"remove", "rename", "replace", "move", "system",
                                             "popen",  "run",    "call",    "kill"};
    const struct py_tree *tree = names->tree;
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        if (py_is_named(tree, callee, anywhere[i]))
            return true;
    uint32_t owner = py_node(tree, callee)->child;
    bool is_system = owner ? py_is_named(tree, owner, "os") || py_is_named(tree, owner, "shutil") ||
                                 py_is_named(tree, owner, "subprocess")
                           : py_is_imported(names, callee);
    for (size_t i = 0; is_system && i < COUNT_OF(in_library); i++)
        if (py_is_named(tree, callee, in_library[i]))
            return true;
    return false;
}

struct slice {
    const struct py_names *names;
    bool *taken; // for each node
    py_nodes pending;
};

static void take(struct slice *slice, uint32_t n) {
    if (n && !slice->taken[n]) {
        slice->taken[n] = true;
        vec_push(&slice->pending, n);
    }
}

static void take_definitions(struct slice *slice, uint32_t symbol) {
    const struct py_tree *tree = slice->names->tree;
    const py_nodes *definitions = &py_symbol(slice->names, symbol)->definitions;
    for (size_t i = 0; i < definitions->len; i++) {
        uint32_t n = definitions->items[i];
        const struct py_node *node = py_node(tree, n);
        bool is_part = node->kind == PY_PARAMETER || node->kind == PY_ALIAS;
        take(slice, is_part ? n : node->statement);
        const py_nodes *calls = &slice->names->of[node->parent].calls;
        for (size_t j = 0; node->kind == PY_PARAMETER && j < calls->len; j++)
            take(slice, calls->items[j]);
    }
}

// Statements such as `parts.append(name)` and `table[key] = value`. A module's own calls are not among them.
static void take_changes(struct slice *slice, uint32_t symbol) {
    const struct py_tree *tree = slice->names->tree;
    const struct py_symbol *changed = py_symbol(slice->names, symbol);
    if (!changed->definitions.len || py_node(tree, changed->definitions.items[0])->kind == PY_ALIAS)
        return;
    for (size_t i = 0; i < changed->uses.len; i++) {
        uint32_t use = changed->uses.items[i], statement = py_node(tree, use)->statement;
        const struct py_node *parent = py_node(tree, py_node(tree, use)->parent);
        if ((parent->kind == PY_ATTRIBUTE || parent->kind == PY_SUBSCRIPT) &&
            py_root(tree, py_node(tree, statement)->child) == use && !py_child(tree, statement, AS_BODY))
            take(slice, statement);
    }
}

static byte_range_vec inputs_of(const struct py_names *names, uint32_t statement) {
    const struct py_tree *tree = names->tree;
    struct slice slice = {names, xcalloc(tree->nodes.len, sizeof(bool)), {0}};
    byte_range_vec ranges = {0};
    take(&slice, statement);
    while (slice.pending.len) {
        uint32_t top = vec_pop(&slice.pending);
        struct py_range bytes = py_bytes(tree, py_node(tree, top)->outer);
        vec_push(&ranges, (struct byte_range){bytes.start, bytes.end});
        PY_FOR_INSIDE(n, tree, top) {
            take_definitions(&slice, names->of[n].uses);
            take_changes(&slice, names->of[n].uses);
        }
        for (uint32_t around = top; (around = py_node(tree, around)->parent);) {
            take(&slice, py_child(tree, around, AS_TEST));
            take(&slice, py_child(tree, around, AS_ITERATED));
        }
    }
    vec_release(&slice.pending);
    free(slice.taken);
    byte_ranges_join(&ranges);
    return ranges;
}

py_hazards py_hazards_find(const struct py_names *names) {
    py_hazards hazards = {0};
    PY_FOR_NODES(n, names->tree) {
        const struct py_node *node = py_node(names->tree, n);
        if (node->role == AS_CALLEE && is_hazardous(names, n))
            vec_push(&hazards, (struct py_hazard){node->statement, inputs_of(names, node->statement)});
    }
    return hazards;
}

void py_hazards_release(py_hazards *hazards) {
    for (size_t i = 0; i < hazards->len; i++)
        vec_release(&hazards->items[i].inputs);
    vec_release(hazards);
}
