// Comparing what a replay left in memory with what the recorded launch did.
#pragma once

#include "assert_close/dtype.h"
#include "replay/run/stage.h"

// A bundle knows no types. With no `dtype` one is guessed from the values; a negative tolerance is the
// type's.
struct tolerance {
    const struct dtype *dtype;
    double rtol, atol;
};

enum likeness { OUTPUTS_IDENTICAL, OUTPUTS_CLOSE, OUTPUTS_DIFFER };

struct outputs {
    enum likeness likeness;
    uint64_t fingerprint; // of what differs, to tell whether two replays agree
    struct strbuf report; // of each buffer that is not identical
};

// Release `report` either way.
bool outputs_compare(const struct stage *stage, const struct tolerance *tolerance, struct outputs *outputs,
                     struct error *error);
