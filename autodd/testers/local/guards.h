// The checks against undefined behaviour. Each reruns the reference build, which must end well and print the
// same.
#pragma once

#include "autodd/testers/local/oracle.h"

enum guard {
    GUARD_REPEAT,
    GUARD_UNSET, // see poison.h
    GUARD_MEMCHECK,
    GUARD_RACECHECK,
    GUARD_INITCHECK,
    GUARD_HOST, // ASan and UBSan
    GUARD_COUNT,
};

enum { SANITIZER_GUARDS = 1 << GUARD_MEMCHECK | 1 << GUARD_RACECHECK | 1 << GUARD_INITCHECK };

// What the guards made of a text. A zeroed one is empty.
struct guard_runs {
    unsigned objections; // a bit for each
    struct observation runs[GUARD_COUNT];
};

void guard_runs_release(struct guard_runs *runs);
const char *guard_name(enum guard guard);

// These work on a text that is staged and built. `expected` is what its reference printed.

// Applies a set of guards, side by side. Unless `thorough`, the first objection ends the others.
void guards_run(const struct oracle *oracle, struct worker *worker, const struct test *test, unsigned guards,
                bool thorough, const struct strbuf *expected, struct guard_runs *runs);
// Applies those of the test's level, and adds any objection to `output`.
bool guards_pass(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 const struct strbuf *expected, struct strbuf *output);
