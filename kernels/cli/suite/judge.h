// Comparing what a run wrote with what it should have.
#pragma once

#include "kernels/cli/suite/instance.h"

// If anything is wrong, adds a line that says what, then lines that say where. Raises `worst` to the largest
// error as a share of its bound.
bool judge_run(const struct workload *work, const struct expected *expected, const struct observed *observed,
               struct strbuf *diagnosis, double *worst);

// Writes NAME.actual.npy, NAME.expected.npy and NAME.baseline.npy for each result, and the inputs.
bool save_tensors(const char *dir, const struct workload *work, const struct expected *expected,
                  const struct observed *observed, struct error *error);
