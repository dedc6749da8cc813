// The source of a kernel variant: the spec's #defines, then the device files that its family includes.
#pragma once

#include "kernels/host/spec.h"

// Adds one self-contained file that NVRTC and nvcc both compile. The device files are embedded in the
// library; $KERF_DEVICE_SOURCE names a copy of kernels/device to read instead.
bool source_emit(const struct kernel_spec *spec, struct strbuf *out, struct error *error);
