// What the toolchain says about each kernel's resources.
#pragma once

#include "irdump/dump/dump.h"

// Sets the target's architecture and kernels from a cubin's own tables. False if it is not a cubin.
bool cubin_read(struct dump *dump, struct target *target, const char *bytes, size_t size);
// The most registers that ptxas was allowed for a kernel, or -1.
int cubin_register_limit(const char *bytes, size_t size, const char *name);
// Gives a cubin of CUDA 12 the header of CUDA 13. False for any other.
bool cubin_renew_header(struct strbuf *cubin);

// Sets the target's kernels from its PTX, its cubin and what `ptxas -v` printed, as far as it has those.
bool resources_read(struct dump *dump, struct target *target, struct error *error);
