// Passes that make an expression simpler.
#include <inttypes.h>

#include "autodd/languages/python/passes.h"
#include "common/base/str.h"

enum { MAX_OPERANDS = 6 };

static bool is_open_to_change(const struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n);
    // A library's `tl.load` is one name, and a loop's condition is what ends it.
    bool is_path =
        node->kind == PY_ATTRIBUTE && py_is_imported(c->names, n) && py_node(c->tree, n + 1)->kind != PY_CALL;
    return py_is_expression(node) && node->role != AS_CALLEE &&
           !(is_path && py_node(c->tree, node->parent)->kind == PY_ATTRIBUTE) &&
           !(node->role == AS_TEST && py_node(c->tree, node->parent)->kind == PY_WHILE);
}

// What an expression works on: a method's object, an argument, or any other child.
static uint32_t operand_in(const struct pass_context *c, uint32_t child) {
    const struct py_node *node = py_node(c->tree, child);
    if (node->role == AS_CALLEE)
        child = node->kind == PY_ATTRIBUTE ? node->child : 0;
    else if (node->kind == PY_KEYWORD)
        child = node->child;
    const struct py_node *operand = py_node(c->tree, child);
    bool is_library =
        py_is_imported(c->names, child) && (operand->kind == PY_NAME || operand->kind == PY_ATTRIBUTE);
    return py_is_expression(operand) && !is_library && node->role != AS_KEY ? child : 0;
}

static float chance_of_operand(const struct pass_context *c, uint32_t n, uint32_t child, uint32_t operand) {
    const struct py_node *node = py_node(c->tree, n), *part = py_node(c->tree, child);
    float rarity = py_node(c->tree, operand)->kind == PY_CONSTANT ? 0.4f : 1;
    switch (node->kind) {
    case PY_BINARY:
    case PY_UNARY:
        return 0.5f * rarity;
    case PY_CONDITIONAL:
        return part->role == AS_TEST ? 0.05f : 0.55f;
    case PY_CALL:
        if (part->role == AS_CALLEE)
            return 0.45f;
        return (part->previous == node->child ? 0.25f : 0.06f) * rarity *
               (py_node(c->tree, node->parent)->kind == PY_EVALUATE ? 0.4f : 1);
    case PY_SUBSCRIPT:
        return child == node->child ? 0.3f : 0.02f;
    case PY_ATTRIBUTE:
        return c->unit->marks[operand].hot ? 0.8f : 0.08f;
    default:
        return 0.05f;
    }
}

static bool read_integer(const struct py_tree *tree, uint32_t n, int64_t *value) {
    const struct py_token *token = &tree->tokens.items[py_node(tree, n)->head];
    char *end;
    *value = strtoll(tree->text + token->start, &end, 10);
    return py_node(tree, n)->kind == PY_CONSTANT && token->kind == PY_NUMBER &&
           end == tree->text + token->end && *value <= INT32_MAX;
}

static void propose_arithmetic(struct pass_context *c, uint32_t n) {
    const struct py_node *left = py_node(c->tree, n + 1);
    int64_t a, b;
    if (!read_integer(c->tree, n + 1, &a) || !read_integer(c->tree, left->next, &b) ||
        py_node(c->tree, left->next)->next)
        return;
    const struct {
        const char *operator;
        int64_t result;
    } results[] = {{"+", a + b},          {"-", a - b},         {"*", a * b},
                   {"//", b ? a / b : 0}, {"%", b ? a % b : 0}, {"<<", a << (b & 31)}};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        if (!py_token_is(c->tree, left->outer.end, results[i].operator))
            continue;
        const char *text = py_format(c, "%" PRId64, results[i].result);
        py_replace(c, n, text, py_binding_of_value(text));
        py_emit(c, n, py_hash(text), 0.97f);
    }
}

static void propose_constant(struct pass_context *c, uint32_t n, const char *text, float chance) {
    py_replace(c, n, text, py_binding_of_value(text));
    py_drop_unless_gain(c, py_emit_cut(c, n, py_hash(text), chance));
}

// Whether a number may well do in its place.
static bool takes_number(const struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n), *parent = py_node(c->tree, node->parent);
    bool is_object = (parent->kind == PY_ATTRIBUTE || parent->kind == PY_SUBSCRIPT) && parent->child == n;
    return !is_object && parent->kind != PY_EVALUATE && parent->kind != PY_STARRED &&
           node->role != AS_DECORATOR && node->role != AS_ITERATED && parent->kind != PY_WITH &&
           !(parent->kind == PY_KEYWORD && !c->names->of[node->parent].word);
}

void py_propose_expressions(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        if (py_is_expression(node) && py_size(node) > node->tokens.end - node->tokens.start) {
            py_keep_only(c, n, n);
            py_emit(c, n, 0, 0.97f);
        }
        if (!is_open_to_change(c, n))
            continue;
        int count = 0;
        PY_FOR_CHILDREN(child, c->tree, n) {
            uint32_t operand = operand_in(c, child);
            if (!operand || count++ >= MAX_OPERANDS || node->kind == PY_DICT)
                continue;
            py_keep_only(c, n, operand);
            py_emit_cut(c, n, (uint64_t)count, chance_of_operand(c, n, child, operand));
        }
        if (node->kind == PY_BINARY)
            propose_arithmetic(c, n);
        bool is_container = node->kind >= PY_DICT && node->kind <= PY_COMPREHENSION;
        if (node->kind == PY_FSTRING || py_is_string(c->tree, n))
            propose_constant(c, n, "\"\"", 0.6f);
        else if (takes_number(c, n))
            propose_constant(c, n, "1", is_container || py_is_imported(c->names, n) ? 0.1f : 0.25f);
    }
}

// `max(load(p + lanes))` becomes `load(p)`: the outer call undoes what the inner operator did, so neither can
// go alone.
static void propose_pair(struct pass_context *c, uint32_t outer) {
    uint32_t call = py_child(c->tree, outer, AS_ARGUMENT), inner = py_child(c->tree, call, AS_ARGUMENT);
    if (py_node(c->tree, outer)->kind != PY_CALL || py_node(c->tree, call)->kind != PY_CALL ||
        py_node(c->tree, inner)->kind != PY_BINARY)
        return;
    py_keep_only(c, outer, call);
    py_keep_only(c, inner, inner + 1);
    py_emit_cut(c, outer, 0, 0.1f);
}

void py_propose_long_shots(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        if (!is_open_to_change(c, n) || py_node(c->tree, n)->kind == PY_DICT)
            continue;
        if (takes_number(c, n)) {
            propose_constant(c, n, "0", 0.03f);
            propose_constant(c, n, PY_AMPLE_NUMBER, 0.02f);
        }
        propose_pair(c, n);
        // An operand's operand may do where the operand does not: `f(g(x))` becomes `x`.
        int count = 0;
        PY_FOR_CHILDREN(child, c->tree, n) {
            PY_FOR_CHILDREN(grandchild, c->tree, operand_in(c, child)) {
                uint32_t operand = operand_in(c, grandchild);
                if (!operand || py_node(c->tree, operand)->kind == PY_CONSTANT || count++ >= MAX_OPERANDS)
                    continue;
                py_keep_only(c, n, operand);
                py_emit_cut(c, n, (uint64_t)count, 0.03f);
            }
        }
    }
}
