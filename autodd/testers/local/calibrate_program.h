// The part of calibration that is about running programs.
#pragma once

#include "autodd/testers/local/calibrate.h"

// Builds and runs the staged input. On success `first` is the run that showed the failure.
enum calibration calibrate_program(struct oracle *oracle, const struct test *test, struct observation *first,
                                   struct findings *findings);
