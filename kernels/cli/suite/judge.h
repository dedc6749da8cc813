// Comparing what a run wrote with what it should have.
#pragma once

#include <kerf/assert_close.h>

#include "kernels/cli/suite/instance.h"

// If anything is wrong, adds a line that says what, then lines that say where. Raises `worst` to the largest
// error as a share of its bound.
bool judge_run(const struct workload *work, const struct expected *expected, const struct observed *observed,
               struct strbuf *diagnosis, double *worst);

static inline DLTensor float64_tensor(double *values, int64_t *sizes, int axes) {
    return (DLTensor){
        .data = values, .device = {kDLCPU, 0}, .ndim = axes, .dtype = {kDLFloat, 64, 1}, .shape = sizes};
}
