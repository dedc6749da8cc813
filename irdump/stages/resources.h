// What the toolchain says about each kernel's resources.
#pragma once

#include "irdump/dump/dump.h"

// Sets the target's architecture and kernels from a cubin's own tables, which do not count spills.
// False if it is not a cubin.
bool cubin_read(struct dump *dump, struct target *target, const struct strbuf *cubin);

// Sets the target's kernels from its PTX and from what `ptxas -v` printed, as far as it has those.
bool resources_read(struct dump *dump, struct target *target, struct error *error);
