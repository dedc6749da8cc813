// Passes that remove statements.
#include "autodd/languages/python/passes.h"

enum { MAX_DEPENDENTS = 60 };

static bool is_docstring(const struct py_tree *tree, uint32_t n) {
    return py_node(tree, n)->kind == PY_EVALUATE && py_node(tree, n + 1)->kind == PY_CONSTANT;
}

static bool is_import(const struct py_node *node) {
    return node->kind == PY_IMPORT || node->kind == PY_IMPORT_FROM;
}

void py_propose_unreachable(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree)
    if (is_docstring(c->tree, n) && !py_is_frozen(c->unit, n))
        py_delete(c, n);
    c->reach = SWEEP_UNUSED;
    // What it takes differs from one candidate to the next, and a failure should not outlast its cause.
    struct edit *edit = py_emit(c, 0, 0, 0.85f);
    if (edit)
        edit->key += 2 * (uint64_t)edit->gain;
}

void py_propose_imports(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        if (py_node(c->tree, n)->kind != PY_ALIAS || c->unit->lives[c->names->of[n].defines])
            continue;
        py_delete(c, n);
        py_emit(c, n, 0, c->unit->marks[py_node(c->tree, n)->parent].hot ? 0.02f : 0.85f);
    }
}

void py_propose_unexecuted(struct pass_context *c) {
    for (uint32_t n = 1; n < c->tree->nodes.len;) {
        bool goes = c->unit->marks[n].unexecuted && !c->unit->marks[n].hot && !py_is_frozen(c->unit, n);
        if (goes)
            py_delete(c, n);
        n = goes ? py_node(c->tree, n)->after : n + 1;
    }
    py_emit(c, c->deleted.len ? c->deleted.items[0] : 0, c->deleted.len, 0.9f);
}

void py_propose_bodies(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        if (!py_is_statement(node) || py_node(c->tree, node->parent)->kind == PY_MODULE ||
            py_previous_alike(c->tree, n) || !py_next_alike(c->tree, n) ||
            py_node(c->tree, node->parent)->kind == PY_WHILE)
            continue;
        for (uint32_t s = n; s; s = py_next_alike(c->tree, s))
            py_delete(c, s);
        const struct py_fact *fact = &c->unit->marks[n].fact;
        if (fact->watched && !fact->ran && !c->removes_hot && !py_is_in_kernel(c->unit, n))
            py_emit(c, n, 0, 0.8f);
        else
            py_emit_cut(c, n, 0, 0.2f);
    }
}

// Whether a use would be left with no definition that comes before it, or from another scope.
static bool is_orphan(const struct pass_context *c, uint32_t use) {
    const struct py_symbol *symbol = py_symbol(c->names, c->names->of[use].uses);
    for (size_t i = 0; i < symbol->definitions.len && i < PY_MAX_USES; i++) {
        uint32_t definition = symbol->definitions.items[i];
        const struct py_node *node = py_node(c->tree, definition);
        bool is_earlier =
            definition < use && (!node->stores || node->statement != py_node(c->tree, use)->statement ||
                                 py_node(c->tree, node->statement)->kind > PY_UPDATE);
        if ((is_earlier || c->names->of[use].scope != symbol->scope) &&
            py_node(c->tree, node->parent)->kind != PY_UPDATE && !py_is_within_deleted(c, definition))
            return false;
    }
    return true;
}

// Deletes the statements that use what the deleted ones define, and so on. Returns how many.
static size_t delete_dependents(struct pass_context *c) {
    size_t before = c->deleted.len;
    for (size_t i = 0; i < c->deleted.len && c->deleted.len < MAX_DEPENDENTS && !c->removes_hot; i++) {
        uint32_t statement = c->deleted.items[i];
        PY_FOR_INSIDE(n, c->tree, statement) {
            const struct py_symbol *symbol = py_symbol(c->names, c->names->of[n].defines);
            if (!symbol->word || py_contains(c->tree, statement, symbol->scope) ||
                (!symbol->scope && n != statement && n != statement + 1))
                continue;
            for (size_t u = 0; u < symbol->uses.len && u < PY_MAX_USES; u++) {
                uint32_t use = symbol->uses.items[u];
                if (!py_is_within_deleted(c, use) && is_orphan(c, use))
                    py_delete(c, py_node(c->tree, use)->kind == PY_ALIAS ? use
                                                                         : py_node(c->tree, use)->statement);
            }
        }
    }
    return c->deleted.len - before;
}

static float chance_without(const struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n);
    uint32_t served = c->unit->marks[n].serves, body = py_child(c->tree, n, AS_BODY);
    bool is_idle = body && py_node(c->tree, body)->kind == PY_PASS && !py_node(c->tree, body)->next &&
                   node->kind != PY_FUNCTION && node->kind != PY_CLASS;
    if (node->kind == PY_PASS || is_docstring(c->tree, n) || is_idle || c->unit->marks[n].unexecuted)
        return 0.97f;
    if (served && !c->unit->lives[served])
        return 0.9f;
    if (node->kind == PY_RETURN && node->child && !py_next_alike(c->tree, n))
        return 0.25f;
    // A loop that loses a step of its own may never end, and that takes long to find out.
    const struct py_node *parent = py_node(c->tree, node->parent);
    return parent->kind == PY_WHILE && (node->kind == PY_UPDATE || node->kind == PY_ASSIGN) ? 0.02f : 0.75f;
}

static void propose_deletions(struct pass_context *c, enum py_sweep_reach reach) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        bool is_last_of_loop = py_node(c->tree, node->parent)->kind == PY_WHILE && node->role == AS_BODY &&
                               !py_next_alike(c->tree, n) && !py_previous_alike(c->tree, n);
        if (!py_is_statement(node) || is_last_of_loop)
            continue;
        py_delete(c, n);
        size_t dependents = reach == SWEEP_NONE ? 0 : delete_dependents(c);
        // An unused import is for the pass `imports`, and past the bound some dependents would be left
        // behind.
        if ((is_import(node) && !dependents && reach != SWEEP_NONE) || dependents + 1 >= MAX_DEPENDENTS) {
            py_discard(c);
            continue;
        }
        float chance = reach == SWEEP_NONE ? 0.03f
                       : dependents        ? (is_import(node) ? 0.1f : 0.45f)
                                           : chance_without(c, n);
        c->reach = reach;
        (chance >= 0.9f && !c->removes_hot ? py_emit : py_emit_cut)(c, n, 0, chance);
    }
}

void py_propose_statements(struct pass_context *c) {
    propose_deletions(c, SWEEP_FREED);
}

void py_propose_lone_statements(struct pass_context *c) {
    propose_deletions(c, SWEEP_NONE);
}

// `a, b = x, y` becomes two statements, which other passes can take one by one.
static void split_assignment(struct pass_context *c, uint32_t n, uint32_t targets, uint32_t values) {
    struct line indentation = py_indentation(c->tree, py_node(c->tree, n)->tokens.start);
    const char *text = "";
    uint32_t target = py_node(c->tree, targets)->child, value = py_node(c->tree, values)->child;
    for (int count = 0; target && value && count < PY_MAX_USES; count++) {
        if (py_node(c->tree, target)->kind == PY_STARRED || py_node(c->tree, value)->kind == PY_STARRED)
            return;
        if (*text)
            text = py_format(c, "%s\n%.*s", text, (int)indentation.len, indentation.text);
        text = py_format(c, "%s%s = %s", text, py_text(c, target), py_text(c, value));
        target = py_node(c->tree, target)->next;
        value = py_node(c->tree, value)->next;
    }
    if (target || value)
        return;
    struct py_range bytes = py_bytes(c->tree, py_node(c->tree, n)->tokens);
    py_replace_bytes(c, bytes.start, bytes.end, text);
    struct edit *edit = py_emit(c, n, 1, 0.95f);
    if (edit)
        edit->gain += (int32_t)py_size(py_node(c->tree, n)) / 2;
}

// Takes a statement's expression out of it.
void py_propose_assignments(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        uint32_t value = py_child(c->tree, n, node->kind == PY_ASSERT ? AS_TEST : AS_VALUE);
        if (!value || (node->kind != PY_ASSIGN && node->kind != PY_UPDATE && node->kind != PY_RETURN &&
                       node->kind != PY_ASSERT))
            continue;
        bool is_hot = c->unit->marks[n].hot;
        uint32_t symbol = c->names->of[node->child].defines;
        py_keep_only(c, n, value);
        py_emit(c, n, 0,
                is_hot                                                        ? 0.75f
                : node->kind == PY_ASSIGN && symbol && c->unit->lives[symbol] ? 0.02f
                                                                              : 0.2f);
        if (py_node(c->tree, value)->kind == PY_TUPLE && py_node(c->tree, node->child)->kind == PY_TUPLE &&
            py_assigned_value(c->tree, node->child))
            split_assignment(c, n, node->child, value);
        if (node->kind == PY_UPDATE) {
            const struct py_token *operator= &
                c->tree->tokens.items[py_node(c->tree, node->child)->outer.end];
            py_replace_bytes(c, operator->start, operator->end, "=");
            py_emit(c, n, 2, 0.4f);
        }
    }
}
