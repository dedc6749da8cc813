// One run of the recorded program, with the injected library in it.
#pragma once

#include "replay/record/session.h"

struct program_run {
    char *dir;
    struct session *session; // fill in its request before the run
    int status;              // as a shell reports it
};

// Release the run either way.
bool program_prepare(struct program_run *run, struct error *error);
// As if a shell had started it: it has our streams, and takes Ctrl-C.
bool program_run_openly(struct program_run *run, char *const *argv, struct error *error);
// With no input and its output dropped, until a fault is known.
bool program_run_silently(struct program_run *run, char *const *argv, struct error *error);
void program_release(struct program_run *run);
