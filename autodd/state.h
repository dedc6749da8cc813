// What --resume goes on from: one line of JSON, then the latest confirmed texts. See docs/formats.md.
#pragma once

#include <stdint.h>

#include "autodd/model/candidate.h"

struct state {
    uint64_t identity; // a hash of the input, the command and the failure
    bool expanded;     // library headers are inlined
    size_t tests;
    double seconds;
    // What calibration learnt. The first release left these out.
    char *failure, *quote; // in words, and in the tool's own; or NULL
    double rate;           // or 0
    unsigned guards;       // that run for every success
};

// For one that state_read() filled in.
void state_release(struct state *state);

// Of the result at `output`. The caller frees it.
char *state_path_of(const char *output);

bool state_write(const char *path, const struct state *state, const struct candidate *candidate,
                 struct error *error);
// Returns its candidate, or NULL. Where that has as many files as `input`, they get its names and languages.
struct candidate *state_read(const char *path, struct state *state, const struct candidate *input,
                             struct error *error);
