// Comparing two listings while ignoring how registers, labels and temporaries are numbered.
#pragma once

#include "irdump/listing/selection.h"

// A line of either side, or one that both have.
struct pairing {
    const struct line *a, *b;
};

// One function of each side, or of one only; with neither, all that lies outside functions.
struct section {
    const struct function *a, *b;
    VEC(struct pairing) lines;
    size_t removed, added;
};

struct comparison {
    const struct listing *a, *b;
    VEC(struct section) sections;
    size_t removed, added;
};

// Only the lines that are flagged in `a_lines` and `b_lines` take part.
void comparison_make(struct comparison *comparison, const struct listing *a, const bool *a_lines,
                     const struct listing *b, const bool *b_lines);
void comparison_release(struct comparison *comparison);
