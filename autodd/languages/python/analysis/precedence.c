#include "autodd/languages/python/analysis/precedence.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

static enum py_binding binding_of_operator(const struct py_tree *tree, uint32_t token) {
    static const struct {
        const char *text;
        enum py_binding binding;
    } operators[] = {
        {"or", BINDS_OR},     {"and", BINDS_AND},   {"|", BINDS_BIT_OR},  {"^", BINDS_BIT_XOR},
        {"&", BINDS_BIT_AND}, {"<<", BINDS_SHIFT},  {">>", BINDS_SHIFT},  {"+", BINDS_SUM},
        {"-", BINDS_SUM},     {"*", BINDS_PRODUCT}, {"/", BINDS_PRODUCT}, {"//", BINDS_PRODUCT},
        {"%", BINDS_PRODUCT}, {"@", BINDS_PRODUCT}, {"**", BINDS_POWER},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (py_token_is(tree, token, operators[i].text))
            return operators[i].binding;
    return BINDS_COMPARISON;
}

// Whether brackets of its own hold the node's children.
static bool is_bracketed(const struct py_tree *tree, const struct py_node *node) {
    return !node->child || py_node(tree, node->child)->outer.start > node->tokens.start;
}

enum py_binding py_binding_of(const struct py_tree *tree, uint32_t n) {
    const struct py_node *node = py_node(tree, n);
    switch (node->kind) {
    case PY_EXPRESSION:
    case PY_YIELD:
        return BINDS_NOTHING;
    case PY_COMPREHENSION:
        return is_bracketed(tree, node) ? BINDS_ATOM : BINDS_NOTHING;
    case PY_TUPLE:
        return is_bracketed(tree, node) ? BINDS_ATOM : BINDS_TUPLE;
    case PY_LAMBDA:
    case PY_CONDITIONAL:
        return BINDS_CONDITIONAL;
    case PY_UNARY:
        return py_token_is(tree, node->head, "not") ? BINDS_NOT : BINDS_SIGN;
    case PY_BINARY:
        return binding_of_operator(tree, py_node(tree, node->child)->outer.end);
    default:
        return node->kind == PY_CONSTANT && tree->tokens.items[node->head].kind == PY_NUMBER ? BINDS_NUMBER
                                                                                             : BINDS_ATOM;
    }
}

enum py_binding py_binding_of_value(const char *text) {
    return *text == '-' ? BINDS_SIGN : char_is_digit(*text) ? BINDS_NUMBER : BINDS_ATOM;
}

enum py_binding py_binding_needed(const struct py_tree *tree, uint32_t n) {
    const struct py_node *node = py_node(tree, n), *parent = py_node(tree, node->parent);
    enum py_binding around = py_binding_of(tree, node->parent);
    switch (parent->kind) {
    case PY_BINARY: {
        bool groups_here = around != BINDS_COMPARISON && (n == parent->child) != (around == BINDS_POWER);
        return groups_here ? around : around + 1;
    }
    case PY_UNARY:
        return around;
    case PY_ATTRIBUTE:
    case PY_EXPRESSION:
        return BINDS_ATOM;
    case PY_CALL:
    case PY_SUBSCRIPT:
        return n == parent->child ? BINDS_ATOM : node->role == AS_INDEX ? BINDS_TUPLE : BINDS_CONDITIONAL;
    case PY_STARRED:
        return BINDS_BIT_OR;
    case PY_CONDITIONAL:
    case PY_COMPREHENSION:
        return BINDS_OR;
    case PY_ASSIGN:
    case PY_UPDATE:
    case PY_RETURN:
    case PY_EVALUATE:
    case PY_FOR:
        return node->role == AS_ANNOTATION ? BINDS_CONDITIONAL : BINDS_TUPLE;
    default:
        return BINDS_CONDITIONAL;
    }
}
