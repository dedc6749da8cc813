// Where an expression needs parentheses.
#pragma once

#include "autodd/languages/python/analysis/tree.h"

// Loosest first.
enum py_binding {
    BINDS_NOTHING, // a generator, a yield or an assignment expression
    BINDS_TUPLE,
    BINDS_CONDITIONAL,
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT,
    BINDS_COMPARISON,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_SIGN,
    BINDS_POWER,
    BINDS_NUMBER, // which cannot stand before a dot
    BINDS_ATOM,
};

// How tightly the node holds together, without any parentheses around it.
enum py_binding py_binding_of(const struct py_tree *tree, uint32_t node);
// The same for a value as observe.py writes it.
enum py_binding py_binding_of_value(const char *text);
// The least that may stand bare in the node's place.
enum py_binding py_binding_needed(const struct py_tree *tree, uint32_t node);
