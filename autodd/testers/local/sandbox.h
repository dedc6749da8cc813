// A private folder for tests that looks like the user's own, so that relative paths mean what they did.
// Whatever a test creates there is swept away before the next, but for what it builds in a build tree.
#pragma once

#include <sys/types.h>
#include <time.h>

#include "autodd/model/candidate.h"
#include "autodd/testers/local/layout.h"

struct staged_file {
    uint64_t hash;
    struct timespec time;
};

struct sandbox {
    const struct sandbox_layout *layout;
    char *root, *work_dir, *file, *scratch; // absolute
    struct strlist swept;
    VEC(ino_t) furniture; // sorted: what the swept folders held from the start
    VEC(struct staged_file) staged;
    bool is_built; // the command has run to its end on the staged files
};

bool sandbox_create(struct sandbox *sandbox, const struct sandbox_layout *layout, const char *root,
                    struct error *error);
// Sweeps the sandbox, and puts the candidate's files in it. If `only_changes`, those that a build has seen
// already keep their times.
bool sandbox_prepare(struct sandbox *sandbox, const struct candidate *candidate, bool only_changes,
                     struct error *error);
// Where a real path lies in the sandbox. The caller frees it.
char *sandbox_path(const struct sandbox *sandbox, const char *real);
// Leaves the folder to whoever owns `root`.
void sandbox_release(struct sandbox *sandbox);
