// How much code each token keeps alive. A declaration's size, with all that it keeps alive itself, is shared
// out among its uses. A short call in main thus weighs as much as the library behind it, and the search goes
// top-down.
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

// For each token, the sum over those before it. The caller frees it.
double *pull_before_each_token(const struct unit *unit);
