// The part of a listing that --kernel, --line and --system ask for.
#pragma once

#include "common/base/regex.h"
#include "irdump/listing/listing.h"

struct filter {
    const struct regex *kernel; // NULL: all
    const char *file;           // the end of a path; NULL: the compiled file
    int first_line, last_line;  // 0: all
    bool system;                // C++ from libraries too
};

// Whether a pattern matches a name, mangled or not. A NULL pattern matches all.
bool name_matches(const struct regex *pattern, const char *mangled);

// Marks the functions that the marked ones use, and those that they use.
void mark_callees(const struct listing *listing, bool *functions);
// One flag for each line, which the caller frees.
bool *select_lines(const struct listing *listing, const struct filter *filter);
// For a listing without functions: keeps the source lines that the chosen kernels of `ptx` span.
void select_kernel_source(const struct listing *listing, const struct listing *ptx,
                          const struct regex *pattern, bool *lines);
