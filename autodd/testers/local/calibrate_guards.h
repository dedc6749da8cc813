// Finding out which guards work on the input, and what they make of it.
#pragma once

#include "autodd/testers/local/calibrate.h"
#include "autodd/testers/local/guards.h"

// The input is staged and built, and `first` is as in guards.h. Adds to `output` what a guard printed that
// refuses the input. `runs` is empty but for any early one.
enum calibration calibrate_guards(struct oracle *oracle, struct worker *worker, const struct test *test,
                                  const struct run *first, struct guard_runs *runs, struct strbuf *output,
                                  struct findings *findings);
