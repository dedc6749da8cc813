// Comparing every tensor in one file or folder with its partner in another.
#pragma once

#include "assert_close/compare/comparison.h"
#include "assert_close/files/tensor_file.h"

enum role { ROLE_ACTUAL, ROLE_EXPECTED, ROLE_BASELINE, ROLE_COUNT };

struct file_request {
    const char *paths[ROLE_COUNT]; // the baseline's may be NULL
    struct read_options reading[ROLE_COUNT];
    const char *tensor_name; // NULL for all of them
    bool squeeze;            // axes of size 1 do not count
    kerf_close_options options;
};

// `name` is NULL for formats without names.
typedef void comparison_visitor(void *context, const char *name, const struct comparison *comparison);

// Hands each comparison to `visit`; a tensor without a partner gives one that says so. A plain number gives
// one only if it differs. Returns false, having compared nothing, when the files cannot be read or paired.
bool compare_files(const struct file_request *request, comparison_visitor *visit, void *context,
                   struct error *error);
