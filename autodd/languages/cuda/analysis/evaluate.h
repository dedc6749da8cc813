// The integers that terms come to, by their literals and the constants that they name.
#pragma once

#include "autodd/languages/cuda/analysis/terms.h"

// In the order of C++'s conversions.
enum integer_type { NOT_KNOWN, AS_BOOL, AS_INT, AS_UNSIGNED, AS_LONG, AS_UNSIGNED_LONG };

struct integer {
    enum integer_type type;
    int64_t value; // within 32 bits and a sign, so that no step overflows
};

// One for each term. The caller frees it.
struct integer *terms_evaluate(const struct unit *unit, const term_vec *terms);

static inline bool integer_is(struct integer integer, int64_t value) {
    return integer.type && integer.value == value;
}
