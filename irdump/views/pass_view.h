// What the parts of `irdump passes` share.
#pragma once

#include "irdump/stages/passes.h"
#include "irdump/views/view.h"

struct pass_view {
    const struct view *view;
    struct snapshots snapshots;
    int first, last; // the snapshots at the ends of --range
    json_t *report;
};

// Each returns the exit status and adds to the report.
int passes_find(struct pass_view *passes);
int passes_test(struct pass_view *passes);
// Prints what a pass changed in a stage; UNSET means in the IR, or failing that in the PTX.
int passes_diff(struct pass_view *passes, int number, int stage);

// Prints "pass N, NAME, on FUNCTION" and makes it the report's "pass".
void passes_name(struct pass_view *passes, int number);
