// Saying in a sentence when a subject fails.
#pragma once

#include "kernels/cli/explain/condition.h"

// Tries cases around the smallest failure, then tries to refute each clause that fits them, and adds a
// sentence such as "out is wrong only when seq_k is not a multiple of 64". It returns that
// condition. Failures under the `known`
// conditions are left out.
struct condition explain_failure(struct evidence *evidence, struct observation *smallest,
                                 const condition_vec *known, struct strbuf *sentence,
                                 struct progress *progress);
