// JSON that a person may have saved.
#pragma once

#include <jansson.h>

#include "common/base/error.h"

// NULL on failure; the error names the file and the line.
json_t *json_read_file(const char *path, struct error *error);
