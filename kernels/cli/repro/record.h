// What the library would ask of the driver for one run, as a bundle.
#pragma once

#include "kernels/cli/suite/workload.h"
#include "kernels/host/gpu.h"
#include "replay/bundle/bundle.h"

// The bundle borrows the workload's buffers. This is a dry run, so it needs no GPU, and leaves the process
// without one.
bool record_run(const struct workload *work, const struct gpu *gpu, struct bundle *bundle,
                struct error *error);
