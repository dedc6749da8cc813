// Failures that show only when the program runs: --run and --differs-from.
#pragma once

#include "autodd/oracle/oracle.h"

enum build {
    BUILD_PLAIN,
    BUILD_REFERENCE, // with the flags of --differs-from
    BUILD_SANITIZED, // the reference, with the host compiler's sanitizers
};

// These work on the text that is staged, and return whether their child succeeded.
bool program_build(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   enum build build, struct observation *observation);
// `tool` is one of compute-sanitizer's, or NULL.
bool program_run(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 enum build build, const char *tool, struct observation *observation);

// Adds a build's warnings of undefined behaviour, normalized.
void program_list_warnings(const struct observation *build, struct strlist *warnings);
// Builds what a test needs. False also for a build that warns of new undefined behaviour.
bool program_build_all(const struct oracle *oracle, struct worker *worker, const struct test *test,
                       struct observation *observation);
// Runs what was built, once, and returns whether the failure showed.
bool program_fails(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   struct observation *observation);

// `expected` is what the reference printed.
bool program_passes_guard(const struct oracle *oracle, struct worker *worker, const struct test *test,
                          enum guard guard, const struct strbuf *expected, struct observation *observation);
