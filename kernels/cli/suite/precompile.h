// Compiling every kernel of a suite up front, on all cores.
#pragma once

#include "kernels/cli/suite/suite.h"

// Names each pending job's kernel and fills the kernel cache. A job that has no kernel, or whose kernel does
// not compile, is finished. `arch` is as in "sm_90a", or NULL for this machine's GPU.
bool precompile_jobs(struct suite *suite, const char *arch, struct error *error);
