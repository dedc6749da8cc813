// What a plan's functions export when the emulator has compiled them. `pair` holds the members of a Pair.
#pragma once

#include <stdbool.h>

#include "kernels/device/shared/extra.h"

struct evaluation {
    float value, slope;
    int reads;
    const float *gradient;
};

// The slope is against the read numbered `seeded`, or with -1 against the score.
struct evaluation evaluate_score(const struct extra *extras, const int *pair, float score, int seeded);
bool evaluate_mask(const struct extra *extras, const int *pair);
