// A launch that is being reduced, and the tests that its stages share.
#pragma once

#include "autodd/launch/observer.h"
#include "autodd/options.h"
#include "common/base/progress.h"
#include "replay/export/export.h"

// A piece of data without which the launch runs cleanly to its end. It must go on doing so, which keeps edits
// from making the fault unconditional, and from adding an endless loop or another fault behind it.
struct control {
    size_t buffer, piece;
};

struct launch_state {
    const struct options *options;
    struct bundle bundle; // the best so far
    char *dir;
    struct observer observer;
    struct target target; // with the instruction as it is in that bundle's cubin

    enum code_form form;
    unsigned line;   // that faults; 0 for a cubin or an assertion
    char *statement; // on that line, as code_line_essence() gives it
    size_t suspect_uses;
    bool block_is_pinned;
    VEC(struct control) controls;

    double deadline; // on clock_seconds()
    struct progress progress;
    const char *stage;
    size_t tests;
};

bool launch_may_go_on(const struct launch_state *state);
// Replays the bundle as it is. Release the run either way.
bool launch_observe(struct launch_state *state, struct sightings *run, struct error *error);
// Whether the bundle, as it is, shows the target at the same instruction. False once time is up.
bool launch_keeps_fault(struct launch_state *state);

bool launch_is_clean_without(struct launch_state *state, struct control control);

#define BUILT_PROGRAM "repro"
// Exports the bundle, and builds that program in the state's folder.
bool launch_build(const struct launch_state *state, struct error *error);
