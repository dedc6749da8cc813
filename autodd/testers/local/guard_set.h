// Which guards against undefined behaviour apply (see guards.h), and what they made of the input.
#pragma once

#include <stdatomic.h>

#include "common/base/strlist.h"

enum guard {
    GUARD_REPEAT, // the first run once more
    GUARD_MEMCHECK,
    GUARD_RACECHECK,
    GUARD_INITCHECK,
    GUARD_UNSET,    // see poison.h
    GUARD_HOST,     // ASan and UBSan
    GUARD_UNFREED,  // memcheck, with nothing freed and each block set apart: this ends a true use after free
    GUARD_FALLING,  // memcheck, with other values for a stray read; see detour.h
    GUARD_OWN_LINE, // initcheck without the detour, which hides what else that line reads
    GUARD_ZEROS,    // like GUARD_FALLING
    GUARD_COUNT,
};

enum {
    OTHER_VALUES_GUARDS = 1 << GUARD_FALLING | 1 << GUARD_ZEROS,
    SANITIZER_GUARDS = 1 << GUARD_MEMCHECK | 1 << GUARD_RACECHECK | 1 << GUARD_INITCHECK |
                       1 << GUARD_UNFREED | OTHER_VALUES_GUARDS | 1 << GUARD_OWN_LINE
};

struct guard_baseline {
    struct strlist symptoms; // a candidate may have these, and no others
    char *cause;             // a fault that may be behind the failure, which a candidate must have too
    double seconds;
};

// The sets have a bit for each guard.
struct guard_set {
    unsigned usable, in_shortcut;
    unsigned partial;      // their baselines are of the input's first seconds alone
    atomic_uint *objected; // in a real test, since the shortcut was last mended
    atomic_uint *glancing; // they watch only a program's first seconds
    struct guard_baseline baselines[GUARD_COUNT];
    struct strlist first_symptoms; // of the run that shows the failure
};

void guard_set_release(struct guard_set *set);
