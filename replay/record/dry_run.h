// Recording what this process would ask of the driver, with no GPU: its allocations and launches go into a
// bundle, and nothing runs. The driver's functions are replaced, so the process cannot use one afterwards.
#pragma once

#include "replay/bundle/bundle.h"

// The handle of a kernel is its name, which the PTX of the bundle's first module must define. Buffers come in
// the order of their allocation, and without contents.
void dry_run_start(struct bundle *bundle, int device);
