// A unit's expressions as trees. Any tokens are accepted: what is not understood is an operand.
#pragma once

#include "autodd/languages/cuda/analysis/operators.h"
#include "autodd/languages/cuda/analysis/unit.h"

enum term_kind {
    TERM_OPERAND, // a postfix expression, and the parent of what is in its brackets
    TERM_PARENTHESES,
    TERM_PREFIX,
    TERM_BINARY,
    TERM_CHOICE, // ?:
};

struct term {
    enum term_kind kind;
    enum precedence precedence;
    struct span span;
    uint32_t sign;                // the operator's token
    uint32_t operands[3], parent; // terms, or 0
    uint32_t node;                // whose own tokens these are
    bool is_in_type;              // in template arguments, bounds or an attribute
    bool has_effect;              // it assigns or steps something; a call may too
};

// Item 0 is none. A term comes after its operands, and a variable's value before its later uses.
typedef VEC(struct term) term_vec;

term_vec terms_read(const struct unit *unit);
// The condition of an if, a while or a for; empty if there is none, or if it declares something.
struct span condition_of(const struct unit *unit, uint32_t control);
