// Recording launches of an unmodified program. Its first run has our streams; any later one is silent.
// These say on stderr what they find and do.
#pragma once

#include "replay/bundle/bundle.h"

enum fences { FENCES_IF_NO_FAULT, FENCES_ALWAYS, FENCES_NEVER };

struct record_request {
    char *const *argv;
    const char *output;   // a folder when `first` and `last` differ
    const char *pattern;  // of the kernels that count; NULL for all
    uint64_t first, last; // among those, from 1; zeros for the first that faults
    enum fences fences;
};

enum record_outcome {
    RECORD_SAVED,
    RECORD_NOTHING, // the program has no such launch
    RECORD_FAILED,
};

// `status` becomes the program's exit status, or -1 if it did not run. Unless a bundle was saved, `error`
// says why.
enum record_outcome record_launches(const struct record_request *request, int *status, struct error *error);

// Runs the program once at full speed, and writes one bundle that is `code_only`: a launch for each distinct
// kernel, with the shape of its first launch and how many `times` it ran.
enum record_outcome record_code(const struct record_request *request, int *status, struct error *error);
