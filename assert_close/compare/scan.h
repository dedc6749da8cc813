// One pass over two tensors, block by block, on several threads.
#pragma once

#include "assert_close/compare/judge.h"
#include "assert_close/compare/locator.h"

// Positions in the tally count along `walk`. Unless `locator` is NULL it receives where the mismatches are,
// for the caller to free, or NULL if there is none. The result does not depend on the number of threads.
struct tally scan_tensors(const struct tensor *actual, const struct tensor *expected, const struct rule *rule,
                          const struct walk *walk, int threads, struct locator **locator);
