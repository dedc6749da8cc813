// Making a failing case smaller.
#pragma once

#include "kernels/cli/explain/condition.h"

// Drops features, then sequences, heads and rows, while the case fails in the same way and none of the
// `known` conditions holds. Shows each step on `progress`.
struct observation *shrink_failure(struct evidence *evidence, struct observation *failure,
                                   const condition_vec *known, struct progress *progress);
// Fewer features come first, and then less data.
int compare_simplicity(const struct observation *a, const struct observation *b);

enum shrink_result { SHRINK_DONE, SHRINK_DOES_NOT_FAIL, SHRINK_CANNOT_RUN };

// Runs the case, and shrinks it if it fails. `settings` gives the limits. `error` says why if the result is
// not SHRINK_DONE.
enum shrink_result shrink_case(const struct suite *settings, struct attn_case *c, struct error *error);
