// Comparing two tensors: from the options to a rule, and from the scan to all that a report shows.
#pragma once

#include "assert_close/compare/judge.h"
#include "assert_close/compare/mistakes.h"
#include "assert_close/compare/patterns.h"

struct witness {
    bool exists;
    double error;
    element_t actual, expected;
    int64_t index[MAX_DIMS];
};

// Holds no pointer into the tensors.
struct comparison {
    kerf_verdict verdict;
    char *cause; // after KERF_CANNOT_COMPARE, when nothing below is set

    struct shape shape;
    const struct dtype *actual_type, *expected_type;
    bool types_must_agree;
    double rtol, atol;
    int64_t max_ulp;
    bool equal_nan, has_baseline;
    double baseline_factor, baseline_error;

    struct tally tally;
    double relative_l2, cosine; // over the finite pairs; NaN where they have none
    struct witness max_absolute, max_relative, first_mismatch;
    struct locator *locator; // NULL without a mismatch
    pattern_vec patterns;
    struct mistake mistake;
};

// `baseline` may be NULL, and stands in for the one in the options.
struct comparison compare_tensors(const struct tensor *actual, const struct tensor *expected,
                                  const struct tensor *baseline, const kerf_close_options *options);
struct comparison comparison_refused(const char *format, ...) PRINTF_LIKE(1, 2);
void comparison_release(struct comparison *comparison);
