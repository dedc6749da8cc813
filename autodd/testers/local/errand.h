// All that a reduction asks of the machine that runs its tests, other than tests. Each is data that goes in
// and data that comes out, so that the machine may be another.
#pragma once

#include "autodd/testers/local/oracle.h"
#include "common/base/progress.h"

enum errand_kind {
    ERRAND_VERSIONS,   // gives those of the command's tools as text
    ERRAND_SAMPLE,     // succeeds if the failure shows in one run
    ERRAND_PREPROCESS, // gives a word for each file; see preprocess.h
    ERRAND_MAKE_PTX,   // gives the PTX as text, and the words of the ptxas step that fails on it
    ERRAND_FIND_NEEDS, // see needs.h
    ERRAND_MEND,       // see mend.h
};

struct errand {
    enum errand_kind kind;
    const struct candidate *candidate;
    struct progress *progress;

    bool succeeded;
    int tests; // that it took
    struct strbuf text;
    struct strlist words;
    struct error error;
};

// No test may be running.
void errand_run(struct errand *errand, struct oracle *oracle);
void errand_release(struct errand *errand);
