// Other failures that tests meet on the way, which are often bugs too. Any number of threads may share one.
#pragma once

#include "autodd/model/tester.h"
#include "autodd/testers/local/signature.h"

struct stray {
    char *failure;
    struct candidate *candidate; // the smallest that showed it
    bool by_shortcut;            // and not by the real command
};

struct strays;

struct strays *strays_create(void);
void strays_free(struct strays *strays); // accepts NULL
void strays_note(struct strays *strays, const char *failure, const struct test *test);
// Notes a run that crashed, unless `signature` stands for that very crash.
void strays_note_crash(struct strays *strays, const struct signature *signature,
                       const struct observation *run, const struct test *test);
// The failure of which this very candidate is the smallest example, or NULL. The caller frees it.
char *strays_shown_by(struct strays *strays, const struct candidate *candidate);
// NULL past the last. No test may be running.
const struct stray *strays_at(const struct strays *strays, size_t index);
