// Making a failing case smaller.
#pragma once

#include "kernels/cli/suite/suite.h"

enum shrink_result { SHRINK_DONE, SHRINK_DOES_NOT_FAIL, SHRINK_CANNOT_RUN };

// Drops features, sequences, heads and rows while the case fails in the same way, and prints each step on
// stderr. `settings` gives the limits. `error` says why if the result is not SHRINK_DONE.
enum shrink_result shrink_case(const struct suite *settings, struct attn_case *c, struct error *error);
