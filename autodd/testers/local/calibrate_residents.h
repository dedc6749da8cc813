// Finds out whether residents (see resident.h) can run a program's tests.
#pragma once

#include "autodd/testers/local/program.h"

// Starts residents and builds the staged input for them, if it is a program that they may suit. Returns
// whether it was built. See builds_plan() for `lean`.
bool calibrate_library(struct oracle *oracle, struct worker *worker, const struct test *test, bool lean);
// Keeps the residents if they show what `first` did. Returns the level at which the input is then built.
int calibrate_residents(struct oracle *oracle, struct worker *worker, const struct test *test,
                        bool has_library, const struct run *first);
void dismiss_residents(struct oracle *oracle);
