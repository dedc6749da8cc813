// Choosing the edits to test together: those with the best expected gain for the time that a test takes.
#pragma once

#include "autodd/search/beliefs.h"

struct option {
    const struct edit *edit;
    double chance, gain;
};

typedef VEC(struct option) option_vec;

// Fills `merge` with as many of `proven` as do not overlap, and takes out of `options` those that overlap
// them.
void batch_merge(option_vec *proven, option_vec *options, const struct candidate *base, edit_set *merge);

// Fills `batch` with edits that do not overlap, and returns its expected gain for each failed test's worth of
// time; 0 if there are no options. `success_cost` is how many times longer a successful test takes.
// Reorders `options`.
double batch_choose(option_vec *options, const struct candidate *base, double success_cost, edit_set *batch);
