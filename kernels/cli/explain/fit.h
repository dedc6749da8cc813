// Finding the condition that sets failures apart from passes.
#pragma once

#include "kernels/cli/explain/condition.h"

// It holds for every failure, and for as few passes as a few clauses allow. `smallest` is one of the
// failures, and has only features that it needs.
struct condition condition_fit(const struct observation *smallest, const observation_vec *failures,
                               const observation_vec *passes);
size_t condition_count(const struct condition *condition, const observation_vec *observations);
