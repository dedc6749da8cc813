// Copying the memory that a launch reaches into its bundle, a little at a time.
#pragma once

#include "common/toolchain/driver.h"
#include "replay/bundle/writer.h"
#include "replay/inject/python.h"

// Adds the module's globals, and the allocations that the arguments point into, that those point into, and so
// on. What cannot be read becomes a gap. Returns the idle globals: those that still have the value that the
// module gives them, and that nothing points at. NVRTC makes one of every constexpr.
extent_vec snapshot_before(struct bundle *bundle, struct bundle_writer *writer, cu_module module,
                           const struct python_answer *answer, cu_stream stream);
// Adds the new contents of the buffers that have changed. False if some cannot be read.
bool snapshot_after(struct bundle *bundle, struct bundle_writer *writer, cu_stream stream);
// Unless the launch wrote to them.
void snapshot_drop_idle(struct bundle *bundle, const extent_vec *idle);
