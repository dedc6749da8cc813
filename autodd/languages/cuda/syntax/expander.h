// Expands the macros that a candidate defines itself, by the preprocessor's rules.
#pragma once

#include "autodd/languages/cuda/draft.h"

struct piece {
    struct word text;
    bool follows_space;
    uint32_t ends_macro; // if not 0, this is no token but the end of that macro's expansion
};
typedef VEC(struct piece) piece_vec;

struct macro {
    struct word name;
    uint32_t definition; // a token
    piece_vec parameters, body;
    bool takes_arguments, is_variadic, is_active, was_used;
};

// Set `c` and `budget`, and zero the rest.
struct expander {
    struct pass_context *c;
    int64_t budget; // pieces that may yet be made
    VEC(struct macro) macros;
    struct number_map by_name; // to an index plus one
    bool failed;
    int depth;
};

// The name after #define, #undef, #ifdef or #ifndef.
struct word macro_name_at(const struct pass_context *c, uint32_t t, const char *rest);
void expander_define(struct expander *expander, uint32_t t, const char *rest);
void expander_undefine(struct expander *expander, struct word name);
struct macro *expander_find(const struct expander *expander, struct word name);
// Expands the use that starts at token `t`, and sets `end` past it. NULL if it is no use, is malformed, names
// itself or is too large.
const char *expander_expand(struct expander *expander, uint32_t t, uint32_t *end);
void expander_release(struct expander *expander);
