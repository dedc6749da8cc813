// kerf-attn bench --tune.
#pragma once

#include "kernels/cli/options.h"

// Returns the exit status.
int tune_cases(const struct options *options);
