// Which guards against undefined behaviour apply (see guards.h), and what they made of the input.
#pragma once

#include <stdatomic.h>

#include "common/base/strlist.h"

enum guard {
    GUARD_REPEAT, // the first run once more
    GUARD_MEMCHECK,
    GUARD_RACECHECK,
    GUARD_INITCHECK,
    GUARD_UNSET,   // see poison.h
    GUARD_HOST,    // ASan and UBSan
    GUARD_UNFREED, // memcheck, with nothing freed and each block set apart: this ends a true use after free
    GUARD_OTHER_VALUES, // memcheck, with a stray read giving what takes the other side of its branches
    GUARD_OWN_LINE,     // initcheck on the plain build, since a detour hides what else the stray read's line
                        // reads
    GUARD_COUNT,
};

enum {
    SANITIZER_GUARDS = 1 << GUARD_MEMCHECK | 1 << GUARD_RACECHECK | 1 << GUARD_INITCHECK |
                       1 << GUARD_UNFREED | 1 << GUARD_OTHER_VALUES | 1 << GUARD_OWN_LINE
};

struct guard_baseline {
    struct strlist symptoms; // a candidate may have these, and no others
    char *cause;             // a fault that may be behind the failure, which a candidate must have too
    double seconds;
};

// The sets have a bit for each guard.
struct guard_set {
    unsigned usable, in_shortcut;
    atomic_uint *objected; // in a real test, since the shortcut was last mended
    struct guard_baseline baselines[GUARD_COUNT];
    struct strlist first_symptoms; // of the run that shows the failure
};

void guard_set_release(struct guard_set *set);
