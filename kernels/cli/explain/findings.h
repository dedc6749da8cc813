// A suite's failures, brought down to a few small cases with a sentence and a test each.
#pragma once

#include <jansson.h>

#include "kernels/cli/suite/suite.h"

// Prints up to `limit` findings unless the suite is quiet, and returns them as an array.
json_t *findings_report(const struct suite *suite, int limit);
