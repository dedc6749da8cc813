// The paths that users give for results, as to --json or --output. NULL stands for an option not given.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

// "-" or /dev/stdout. A program then keeps its other text off that stream.
bool output_is_stdout(const char *path);
// A file is replaced atomically, unless it is an input. Claim it before the work (claims.h).
bool output_write(const char *path, const void *bytes, size_t len, struct error *error);
