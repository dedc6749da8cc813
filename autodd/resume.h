// What an earlier run left: going on from it, or setting it aside.
#pragma once

#include "autodd/reduction.h"

// What --resume goes on from. A zeroed one is nothing.
struct earlier_run {
    struct state state;
    struct candidate *candidate;
};

// Leaves `earlier` empty unless there is something to resume. Release it either way.
bool earlier_run_read(struct earlier_run *earlier, const struct reduction *reduction, struct error *error);
void earlier_run_release(struct earlier_run *earlier);
// Makes its candidate the search's.
bool earlier_run_resume(const struct earlier_run *earlier, struct reduction *reduction, struct error *error);
// Renames what an earlier run left for --resume, so that it can still be gone on from. A finished folder is
// renamed too, since the user may have added to it.
bool earlier_run_set_aside(const struct reduction *reduction, struct error *error);

// A hash of the input, the command and the failure, by which a state is known for a reduction's own.
uint64_t identity_for(const struct reduction *reduction, const char *failure);
