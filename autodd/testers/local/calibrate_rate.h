// The part of calibration that is about flaky failures.
#pragma once

#include "autodd/testers/local/calibrate.h"

// Whether to try the input again after `tries` runs in `seconds` that did not fail, as a flaky failure needs.
bool calibration_goes_on(const struct oracle *oracle, int tries, double seconds);
// How often the input may have to fail again before it is taken to do so always.
int calibration_most_repeats(const struct oracle *oracle);
// Finds out whether it does, and if not, how often. It has done so in `repeats` runs so far.
enum calibration calibrate_rate(struct oracle *oracle, const struct test *test, int repeats,
                                struct findings *findings);
// For a flaky failure, which gets no shortcuts.
void oracle_set_rate(struct oracle *oracle, double rate);

// In how many of `samples` real runs a candidate fails.
typedef int failure_counter(void *context, const struct candidate *candidate, int samples);
// On all the workers of the oracle that is its context.
failure_counter oracle_count_failures;
// See tester.find_flakiness.
double oracle_find_flakiness(struct oracle *oracle, const struct candidate *candidate, failure_counter *count,
                             void *context);
