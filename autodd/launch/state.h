// A launch that is being reduced, and the tests that its stages share.
#pragma once

#include "autodd/launch/sighting.h"
#include "autodd/options.h"
#include "common/base/progress.h"
#include "replay/export/export.h"

struct launch_state {
    const struct options *options;
    struct bundle bundle; // the best so far
    char *dir;
    struct observer observer;
    struct target target; // with the instruction as it is in that bundle's cubin

    enum code_form form;
    unsigned line;   // that faults, unless the form is a cubin
    char *statement; // on that line, as code_line_essence() gives it
    size_t suspect_uses;
    bool block_is_pinned;

    double deadline; // on clock_seconds()
    struct progress progress;
    const char *stage;
    size_t tests;
};

bool launch_may_go_on(const struct launch_state *state);
// A new path in the state's folder, which the caller frees.
char *launch_path(struct launch_state *state, const char *name);

// Bundles to test side by side. A zeroed batch is empty.
struct launch_batch {
    struct strlist paths;
    VEC(struct sightings) runs;
    struct error failure; // of the first that could not be written or run
    bool failed;
};

// Adds the bundle as it is at this moment.
void batch_add_bundle(struct launch_batch *batch, struct launch_state *state);
void batch_replay(struct launch_batch *batch, struct launch_state *state);
// Whether that run shows the target, at the same instruction.
bool batch_keeps_fault(const struct launch_batch *batch, const struct launch_state *state, size_t index);
void launch_batch_release(struct launch_batch *batch);

// Tests the bundle as it is.
bool launch_keeps_fault(struct launch_state *state);
