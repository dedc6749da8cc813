// A failure's tensors as files, for assert_close or NumPy.
#pragma once

#include "kernels/cli/suite/instance.h"

// Writes NAME.actual.npy, NAME.expected.npy and NAME.baseline.npy for each result, and the inputs.
bool save_tensors(const char *dir, const struct workload *work, const struct expected *expected,
                  const struct observed *observed, struct error *error);
