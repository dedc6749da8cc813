// The part of calibration that is about running programs.
#pragma once

#include "autodd/oracle/calibrate.h"

// Builds and runs the staged input. On success `first` is the run that showed the failure.
enum calibration calibrate_program(struct oracle *oracle, const struct test *test, struct observation *first,
                                   struct findings *findings);

// Whether to try the input again after `tries` runs in `seconds` that did not fail, as a flaky failure needs.
bool calibration_goes_on(const struct oracle *oracle, int tries, double seconds);
// The usual limits on a test, from the input's own needs.
struct limits calibration_limits(const struct oracle *oracle, const struct observation *first,
                                 double least_timeout);
// The limits before anything is known, and always those that --hang and --memory set.
struct limits calibration_first_limits(const struct oracle *oracle, bool bounded);
