// Names the classic mistake that turns the expected tensor into the actual one, if there is one: a factor, an
// offset, or elements in the wrong places. Each guess is tried on a sample, so the cost does not grow with
// the size.
#pragma once

#include "assert_close/compare/judge.h"

struct mistake {
    const char *kind; // docs/formats.md lists them
    char *text;       // the caller frees it; NULL when nothing explains the difference
};

struct mistake mistake_find(const struct tensor *actual, const struct tensor *expected,
                            const struct rule *rule, const struct tally *tally);
// For two shapes that differ.
struct mistake mistake_find_in_layout(const struct tensor *actual, const struct tensor *expected,
                                      const struct rule *rule);
