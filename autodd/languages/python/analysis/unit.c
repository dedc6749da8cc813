#include "autodd/languages/python/analysis/unit.h"

#include "common/base/alloc.h"

// A marked line freezes the statements that start on it, whole, and so does TileLang's __freeze__.
static bool is_marked(const struct py_tree *tree, const byte_range_vec *lines, uint32_t n) {
    const struct py_node *node = py_node(tree, n);
    if (node->kind == PY_CALL || node->kind == PY_WITH)
        if (py_node(tree, node->child)->kind == PY_NAME && py_is_named(tree, node->child, "__freeze__"))
            return true;
    if (!py_is_statement(node))
        return false;
    uint32_t body = py_child(tree, n, AS_BODY);
    struct py_range header =
        py_bytes(tree, (struct py_range){node->tokens.start,
                                         body ? py_node(tree, body)->tokens.start : node->tokens.end});
    return byte_ranges_touch(lines, header.start, header.end);
}

static void find_frozen(struct py_unit *unit) {
    const struct py_tree *tree = &unit->tree;
    byte_range_vec all = {0};
    for (size_t i = 0; i < tree->file_starts.len; i++) {
        byte_range_vec lines = {0};
        find_frozen_lines(tree->files->files.items[i], &lines);
        uint32_t base = tree->file_starts.items[i];
        for (size_t j = 0; j < lines.len; j++)
            vec_push(&all, (struct byte_range){base + lines.items[j].start, base + lines.items[j].end});
        vec_release(&lines);
    }
    size_t line_count = all.len;
    PY_FOR_NODES(n, tree) {
        struct py_range bytes = py_bytes(tree, py_node(tree, n)->tokens);
        if (!is_marked(tree, &(byte_range_vec){all.items, line_count, 0}, n))
            continue;
        if (py_is_statement(py_node(tree, n))) // with its indentation, which keeps the statements around it
            bytes.start -= (uint32_t)py_indentation(tree, py_node(tree, n)->tokens.start).len;
        vec_push(&all, (struct byte_range){bytes.start, bytes.end});
    }
    byte_ranges_join(&all);
    unit->frozen = all;
}

bool py_is_frozen(const struct py_unit *unit, uint32_t node) {
    struct py_range bytes = py_bytes(&unit->tree, py_node(&unit->tree, node)->tokens);
    return byte_ranges_touch(&unit->frozen, bytes.start, bytes.end);
}

bool py_is_in_kernel(const struct py_unit *unit, uint32_t node) {
    const struct py_tree *tree = &unit->tree;
    while ((node = py_enclosing(tree, node, PY_FUNCTION)))
        if (py_child(tree, node, AS_DECORATOR) && !unit->marks[py_child(tree, node, AS_BODY)].fact.ran)
            return true;
    return false;
}

static void mark_hot(struct py_unit *unit, uint32_t n) {
    for (; n && !unit->marks[n].hot; n = py_node(&unit->tree, n)->parent)
        unit->marks[n].hot = true;
}

static void apply_facts(struct py_unit *unit, const struct py_facts *facts) {
    const struct py_tree *tree = &unit->tree;
    bool *entered = xcalloc(tree->nodes.len, sizeof *entered); // for each function, and 0 for the modules
    PY_FOR_NODES(n, tree) {
        const struct py_node *node = py_node(tree, n);
        struct py_range bytes = py_bytes(tree, (struct py_range){node->head, node->tokens.end});
        if (node->kind == PY_MODULE || node->quoted)
            continue;
        uint64_t first = py_origin(tree, bytes.start);
        const struct py_fact *fact =
            py_fact_at(facts, first, py_is_statement(node) ? 0 : py_origin(tree, bytes.end - 1));
        if (fact)
            unit->marks[n].fact = *fact;
        if (fact && fact->call)
            mark_hot(unit, n);
        if (number_map_get(&facts->cited, first) || number_map_get(&facts->raised, first))
            mark_hot(unit, node->statement);
        if (fact && fact->watched) {
            bool *inside = &entered[py_enclosing(tree, n, PY_FUNCTION)];
            *inside |= fact->ran;
            unit->marks[n].unexecuted = *inside && !fact->ran;
        }
    }
    free(entered);
}

// The variable whose object the statement only changes, as in `table[key] = 1` or `table.update(more)`.
static uint32_t changed_variable(const struct py_unit *unit, uint32_t statement) {
    const struct py_tree *tree = &unit->tree;
    uint32_t first = py_node(tree, statement)->child, symbol = unit->names.of[py_root(tree, first)].uses;
    const py_nodes *definitions = &py_symbol(&unit->names, symbol)->definitions;
    bool is_call = py_node(tree, statement)->kind == PY_EVALUATE;
    if (is_call && (py_node(tree, first)->kind != PY_CALL || py_node(tree, first + 1)->kind != PY_ATTRIBUTE ||
                    py_is_in_kernel(unit, statement)))
        return 0;
    for (size_t i = 0; i < definitions->len; i++)
        if (!py_assigned_value(tree, definitions->items[i]))
            return 0;
    return symbol;
}

// Whether something that we cannot see may use the definition: a framework, or Python itself.
static bool is_called_unseen(const struct py_unit *unit, uint32_t definition) {
    const struct py_tree *tree = &unit->tree;
    struct line name = py_name(tree, definition);
    uint32_t class = unit->names.of[definition].scope;
    bool is_member = py_node(tree, class)->kind == PY_CLASS;
    bool is_function = py_node(tree, definition)->kind == PY_FUNCTION;
    if (is_function && unit->marks[py_child(tree, definition, AS_BODY)].fact.watched &&
        !py_child(tree, definition, AS_DECORATOR))
        return unit->marks[py_child(tree, definition, AS_BODY)].fact.ran &&
               !py_symbol(&unit->names, unit->names.of[definition].defines)->uses.len;
    return !strncmp(name.text, "__", 2) ||
           (is_member &&
            (py_child(tree, class, AS_ARGUMENT) || (!is_function && py_child(tree, class, AS_DECORATOR))));
}

static uint32_t symbol_served(const struct py_unit *unit, uint32_t n) {
    const struct py_tree *tree = &unit->tree;
    const struct py_node *node = py_node(tree, n);
    uint32_t definition = node->child;
    switch (node->kind) {
    case PY_ALIAS:
        return py_token_is(tree, py_node(tree, node->parent)->head + 1, "__future__")
                   ? 0
                   : unit->names.of[n].defines;
    case PY_FUNCTION:
    case PY_CLASS:
        return is_called_unseen(unit, n) ? 0 : unit->names.of[n].defines;
    case PY_ASSIGN:
    case PY_UPDATE:
    case PY_EVALUATE:
        if (unit->marks[n].hot)
            return 0;
        if (py_node(tree, definition)->kind == PY_TUPLE && py_node(tree, definition)->stores)
            definition++;
        if (!unit->names.of[definition].defines)
            return changed_variable(unit, n);
        return is_called_unseen(unit, definition) ? 0 : unit->names.of[definition].defines;
    default:
        return 0;
    }
}

static int compare_offsets(const void *left, const void *right, void *tree) {
    uint32_t a = py_node(tree, *(const uint32_t *)left)->name,
             b = py_node(tree, *(const uint32_t *)right)->name;
    return (a > b) - (a < b);
}

static void weigh_uses(struct py_unit *unit) {
    const struct py_tree *tree = &unit->tree;
    PY_FOR_NODES(n, tree) {
        uint32_t served = py_is_frozen(unit, n) ? 0 : symbol_served(unit, n), used = unit->names.of[n].uses;
        unit->marks[n].serves = served;
        if (served)
            vec_push(&unit->servers[served], n);
        // An assignment to several names serves each of them.
        if (served && py_node(tree, n)->kind == PY_ASSIGN)
            for (uint32_t t = n + 1; t < py_child(tree, n, AS_VALUE); t++)
                if (unit->names.of[t].defines && unit->names.of[t].defines != served)
                    vec_push(&unit->servers[unit->names.of[t].defines], n);
        uint32_t at = used ? py_node(tree, n)->statement : 0;
        while (at && unit->marks[at].serves != used)
            at = py_node(tree, py_node(tree, at)->parent)->statement;
        if (used && !at) {
            unit->marks[n].counts = true;
            unit->lives[used]++;
            vec_push(&unit->uses, n);
        }
    }
    if (unit->uses.len)
        qsort_r(unit->uses.items, unit->uses.len, sizeof *unit->uses.items, compare_offsets, &unit->tree);
}

struct py_unit *py_unit_create(struct candidate *files, char *const *dumps, const struct py_facts *facts) {
    struct py_unit *unit = xcalloc(1, sizeof *unit);
    py_tree_build(&unit->tree, files, dumps);
    py_names_build(&unit->names, &unit->tree);
    unit->marks = xcalloc(unit->tree.nodes.len, sizeof *unit->marks);
    unit->lives = xcalloc(unit->names.symbols.len, sizeof *unit->lives);
    unit->servers = xcalloc(unit->names.symbols.len, sizeof *unit->servers);
    find_frozen(unit);
    unit->hazards = py_hazards_find(&unit->names);
    apply_facts(unit, facts);
    weigh_uses(unit);
    return unit;
}

void py_unit_free(struct py_unit *unit) {
    if (!unit)
        return;
    for (size_t i = 0; i < unit->names.symbols.len; i++)
        vec_release(&unit->servers[i]);
    free(unit->servers);
    free(unit->lives);
    free(unit->marks);
    vec_release(&unit->uses);
    vec_release(&unit->frozen);
    py_hazards_release(&unit->hazards);
    py_names_release(&unit->names);
    py_tree_release(&unit->tree);
    free(unit);
}
