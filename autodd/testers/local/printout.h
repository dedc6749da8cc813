// Comparing what two programs printed: their words exactly, and their numbers with assert_close.
#pragma once

#include "common/base/strbuf.h"

enum printout_match {
    PRINTOUTS_AGREE,
    PRINTOUTS_DIFFER_IN_NUMBERS, // the same words, and as many numbers
    PRINTOUTS_DIFFER_IN_WORDS,
};

// Negative means unset. With neither set, those of float32 apply, and integers must be equal.
struct tolerance {
    double rtol, atol;
};

// When the numbers differ and `summary` is not NULL, adds one line on how.
enum printout_match printouts_compare(const struct strbuf *actual, const struct strbuf *expected,
                                      struct tolerance tolerance, struct strbuf *summary);
