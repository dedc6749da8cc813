// The paths that users give for results, as to --json or --output. NULL stands for an option not given.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

// "-" or /dev/stdout. A program then keeps its other text off that stream.
bool output_is_stdout(const char *path);
// Refuses a path that leads to `input`, or that cannot be written. Call it before the work, which may be
// long.
bool output_check(const char *path, const char *input, struct error *error);
// A file is replaced atomically.
bool output_write(const char *path, const void *bytes, size_t len, struct error *error);
