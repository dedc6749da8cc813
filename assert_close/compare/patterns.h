// Puts into words how the mismatches are spread along an axis. A pattern is named only where chance would
// hardly have made it.
#pragma once

#include "assert_close/compare/locator.h"
#include "common/base/vec.h"

struct pattern {
    int axis;
    const char *kind; // "index", "indices", "last_tile", "range", "stride", "periodic" or "mostly"
    char *text;
};

typedef VEC(struct pattern) pattern_vec;

pattern_vec patterns_find(const struct locator *locator, uint64_t mismatches);
void patterns_release(pattern_vec *patterns);
