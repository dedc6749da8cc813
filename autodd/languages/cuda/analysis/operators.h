// C++'s operators, as far as tokens tell them apart.
#pragma once

#include "common/syntax/outline.h"

// Later ones bind more tightly.
enum precedence {
    BINDS_COMMA = 1,  // or a semicolon
    BINDS_ASSIGNMENT, // or a part of ?:
    BINDS_OR,
    BINDS_AND,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_EQUALITY,
    BINDS_ORDER,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_PREFIX,
    NO_OPERATOR,
};

// That of the token, if it were a binary operator.
enum precedence operator_precedence(const struct tokens *tokens, uint32_t t);
// NO_OPERATOR unless it is one.
enum precedence binary_precedence(const struct tokens *tokens, uint32_t t);
// The token past a binary operator: ">>" is two.
uint32_t skip_operator(const struct tokens *tokens, uint32_t t);
bool is_cast(const struct tokens *tokens, uint32_t open);
// Casts count too.
bool is_prefix_operator(const struct tokens *tokens, uint32_t t);
