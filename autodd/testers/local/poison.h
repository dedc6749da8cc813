// No sanitizer reports a kernel's reads of shared memory, local memory or registers that nothing has set.
// This rewrites nvcc's PTX so that they hold a huge number from the start, and such a read shows.
#pragma once

#include "common/base/strbuf.h"

enum poison {
    POISON_NONE,
    POISON_FILL, // the read shows if it changes the output
    POISON_TRAP, // a load of unset shared memory also stops the kernel
};

void poison_ptx(const struct strbuf *ptx, enum poison poison, struct strbuf *out);
