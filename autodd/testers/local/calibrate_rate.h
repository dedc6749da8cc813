// The part of calibration that is about flaky failures.
#pragma once

#include "autodd/testers/local/calibrate.h"

// Whether to try the input again after `tries` runs in `seconds` that did not fail, as a flaky failure needs.
bool calibration_goes_on(const struct oracle *oracle, int tries, double seconds);
// Finds out whether the input always fails, and if not, how often.
enum calibration calibrate_rate(struct oracle *oracle, const struct test *test, struct findings *findings);
// Sets the oracle's rate from `samples` real tests of a text that is known to fail, on all the workers, and
// returns how many of them failed. A flaky failure gets no shortcuts.
int oracle_measure_rate(struct oracle *oracle, const struct test *test, int samples);
