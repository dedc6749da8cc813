// Copying the memory that a launch reaches into its bundle, a little at a time.
#pragma once

#include "common/toolchain/driver.h"
#include "replay/bundle/writer.h"
#include "replay/inject/python.h"

// Adds the module's globals, and the allocations that the arguments point into, that those point into, and so
// on. What cannot be read becomes a gap.
void snapshot_before(struct bundle *bundle, struct bundle_writer *writer, cu_module module,
                     const struct python_answer *answer, cu_stream stream);
// Adds the new contents of the buffers that have changed. False if some cannot be read.
bool snapshot_after(struct bundle *bundle, struct bundle_writer *writer, cu_stream stream);
