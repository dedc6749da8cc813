// The command line of assert_close.
#pragma once

#include "assert_close/files/compare_files.h"

struct options {
    struct file_request request; // may point to `shape` and `progress`
    struct shape shape;
    struct progress progress;
    const char *json_path, *image_path;
    bool quiet, verbose;
};

// Returns false, with the exit status in *status, when it has answered --help or reported bad usage.
bool options_parse(struct options *options, int argc, char **argv, int *status);
