// Comparing what a run wrote with what it should have.
#pragma once

#include <kerf/assert_close.h>
#include <string.h>

#include "kernels/cli/suite/instance.h"

struct verdict {
    double error_share; // the largest error over its bound
    bool is_gross;      // an error is far past its bound, so that rounding is not to blame
    // The names of results, each between spaces.
    char checked[80], wrong[80];
};

static inline bool lists_result(const char *names, const char *name) {
    for (const char *at = names; (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

// If anything is wrong, adds a line that says what, then lines that say where.
bool judge_run(const struct workload *work, const struct expected *expected, const struct observed *observed,
               struct strbuf *diagnosis, struct verdict *verdict);

static inline DLTensor float64_tensor(double *values, int64_t *sizes, int axes) {
    return (DLTensor){
        .data = values, .device = {kDLCPU, 0}, .ndim = axes, .dtype = {kDLFloat, 64, 1}, .shape = sizes};
}
