// The command line of assert_close.
#pragma once

#include "assert_close/files/compare_files.h"
#include "common/options/table.h"

struct options {
    struct file_request request; // may point to `shape` and `progress`
    struct shape shape;
    struct progress progress;
    const char *json_path, *image_path;
    bool quiet, verbose;
};

// Returns OPTIONS_READY, or the status to exit with.
int options_parse(struct options *options, int argc, char **argv);
