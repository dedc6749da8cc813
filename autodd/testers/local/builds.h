// Building the programs that --run and --differs-from judge.
#pragma once

#include "autodd/testers/local/oracle.h"

enum build {
    BUILD_PLAIN,
    BUILD_REFERENCE, // with the flags of --differs-from; without that option, the next two start from the
                     // plain one
    BUILD_SANITIZED, // the reference, with the host compiler's sanitizers
    BUILD_ALTERED,   // the reference, with its PTX rewritten; see poison.h and detour.h
};

// So that a read of an unset variable changes what happens.
#define WILD_VARIABLES "-ftrivial-auto-var-init=pattern"

// From the working folder.
const char *build_path(enum build build);
// Compiles the gate, if programs are to have one. Call it before any build.
void builds_prepare(struct oracle *oracle, struct worker *worker);
// Sets up the cheap builds, if nvcc makes the program, and returns whether it does. `lean` ones leave out
// some of CUDA's headers, and give unset host variables a wild value.
bool builds_plan(struct oracle *oracle, const struct worker *worker, bool lean);
// Likewise for the libraries that residents run.
bool builds_plan_library(struct oracle *oracle, struct worker *worker, bool lean);
// The flag that makes the tool name lines, or NULL if the command needs none.
const char *build_line_flag(const struct command *command);

// These work on the text that is staged.

bool build_one(const struct oracle *oracle, struct worker *worker, const struct test *test, enum build build,
               struct observation *observation);
bool build_altered(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   struct detour detour, struct observation *observation);
bool build_rename(const struct worker *worker, enum build from, enum build to);
// Makes the plain build and any reference, side by side, and `for_guards` may start on what those need.
// Returns the one that failed, or -1. `observation` is of that one, or else of the plain build.
int build_all(const struct oracle *oracle, struct worker *worker, const struct test *test, bool for_guards,
              struct observation *observation);
// False if what was built is known to have no shared memory.
bool build_may_share_memory(const struct oracle *oracle, const struct worker *worker,
                            const struct test *test);
