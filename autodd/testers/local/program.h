// Failures that show only when the program runs: --run and --differs-from.
#pragma once

#include "autodd/testers/local/builds.h"

// Runs a build of the staged text, and returns whether it succeeded. `tool` is one of compute-sanitizer's, or
// NULL.
bool program_run(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 enum build build, const char *tool, struct observation *observation);
// Runs what was built, once, and returns whether the failure showed.
bool program_fails(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   struct observation *observation);
