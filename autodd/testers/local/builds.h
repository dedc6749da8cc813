// Building the programs that --run and --differs-from judge.
#pragma once

#include "autodd/testers/local/oracle.h"

enum build {
    BUILD_PLAIN,
    BUILD_REFERENCE, // with the flags of --differs-from
    BUILD_SANITIZED, // the reference, with the host compiler's sanitizers
    BUILD_POISONED,  // the reference; see poison.h
};

// From the working folder.
const char *build_path(enum build build);
// Sets up the cheap builds, if nvcc makes the program.
void builds_plan(struct oracle *oracle);
// Whether the build is a cheap one at the test's level.
bool build_is_cheap(const struct oracle *oracle, const struct test *test, enum build build);

// These work on the text that is staged.

bool build_one(const struct oracle *oracle, struct worker *worker, const struct test *test, enum build build,
               struct observation *observation);
// Makes the plain build and any reference, side by side. Returns the one that failed, or -1. `observation` is
// of that one, or else of the plain build.
int build_both(const struct oracle *oracle, struct worker *worker, const struct test *test,
               struct observation *observation);
// Builds what a test needs. False also for a build that warns of new undefined behaviour.
bool build_for_test(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct observation *observation);
// Adds a build's warnings of undefined behaviour, normalized.
void build_list_warnings(const struct observation *build, struct strlist *warnings);
