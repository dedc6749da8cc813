// The reference for gradients that a kernel works out from a forward pass of its own.
#pragma once

#include "kernels/cli/suite/expected.h"

// Leaves the workload as it is. Of a very large case it expects only dq, which needs few rows of out.
void expected_init_for_autograd(struct expected *expected, const struct workload *work, int threads);
