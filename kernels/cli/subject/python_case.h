// A case as kerf_runner takes it.
#pragma once

#include <jansson.h>

#include "kernels/cli/subject/conventions.h"
#include "kernels/cli/suite/instance.h"

// The case's words and numbers, and where each tensor lies, in the shape that the function takes.
// Without an instance, the tensors lie nowhere.
json_t *python_case(const struct workload *work, const struct instance *instance,
                    const struct conventions *conventions);
// Describes the listed results, and adds to `images` a float64 image of each one's buffer with its guards.
json_t *python_results(const struct instance *instance, const struct expected *expected, const char *names,
                       struct strbuf *images);
