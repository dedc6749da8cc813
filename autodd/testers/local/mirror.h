// A likeness of the user's folders, without the files under test: for a sandbox, or for a project's result.
#pragma once

#include "autodd/testers/local/layout.h"

struct mirror {
    const struct sandbox_layout *layout;
    const char *from, *to; // a real folder, and its likeness
    bool is_result;        // it is to be kept and passed on, so it has copies wherever it can
};

// Leaves alone what is there already. Adds to `writable`, unless NULL, the folders that a command may litter.
bool mirror_make(const struct mirror *mirror, struct strlist *writable, struct error *error);
// Where a real path lies in the mirror. The caller frees it.
char *mirror_path(const struct mirror *mirror, const char *real);
// Whether an entry of a real folder is in no mirror.
bool mirror_leaves_out(const struct sandbox_layout *layout, const char *real);
