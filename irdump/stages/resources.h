// What the toolchain says about each kernel's resources.
#pragma once

#include "irdump/dump/dump.h"

// Sets the target's architecture and kernels from a cubin's own tables. False if it is not a cubin.
bool cubin_read(struct dump *dump, struct target *target, const char *bytes, size_t size);
// The most registers that ptxas was allowed for a kernel, or -1.
int cubin_register_limit(const char *bytes, size_t size, const char *name);
// nvdisasm 13 follows no registers under CUDA 12's header, which Triton's cubins and most wheels' have, and
// 13.0 none in a kernel that claims all 255. This changes those two, and no instruction. False if neither is
// so.
bool cubin_suit_nvdisasm(struct strbuf *cubin);

// Sets the target's kernels from its PTX, its cubin and what `ptxas -v` printed, as far as it has those.
bool resources_read(struct dump *dump, struct target *target, struct error *error);
