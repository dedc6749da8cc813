// The points on which attention kernels rightly differ.
#pragma once

#include "common/base/strbuf.h"
#include "kernels/cli/suite/expected.h"

enum convention {
    CONVENTION_CAUSAL_CORNER,
    CONVENTION_LAYOUT,
    CONVENTION_LSE,
    CONVENTION_EMPTY_LSE,
    CONVENTIONS
};

// Kerf's own choices come first.
enum { CORNER_BOTTOM_RIGHT, CORNER_TOP_LEFT };
enum { AXES_BSHD, AXES_BHSD };
enum { LSE_NATURAL, LSE_LOG2, LSE_NONE };
enum { EMPTY_MINUS_INFINITY, EMPTY_INFINITY, EMPTY_ZERO, EMPTY_ANY };

struct conventions {
    int choices[CONVENTIONS];
    bool is_given[CONVENTIONS];
};

enum { MAX_CONVENTION_CHOICES = 4 };
// Each list ends with NULL.
extern const char *const convention_choices[CONVENTIONS][MAX_CONVENTION_CHOICES + 1];

// The names are those of the options, as "causal-corner".
const char *convention_name(enum convention which);
bool conventions_set(struct conventions *conventions, const char *name, const char *choice,
                     struct error *error);
// Adds " --NAME CHOICE" for each that was given.
void conventions_add_options(const struct conventions *conventions, struct strbuf *out);

// The case as a kernel with these conventions should see it.
struct attn_case conventions_adapt_case(const struct conventions *conventions, struct attn_case c);
void conventions_adapt_expected(const struct conventions *conventions, struct expected *expected);
