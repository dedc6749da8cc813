// How many blocks of a kernel fit on one multiprocessor, and what keeps more from fitting.
#pragma once

#include "irdump/dump/dump.h"

struct occupancy {
    int blocks, warps, max_warps; // for each multiprocessor
    const char *limiter;          // "warps", "blocks", "registers" or "shared memory"
};

// False for an unknown architecture, or a kernel whose registers are unknown.
bool occupancy_compute(const char *arch, const struct kernel *kernel, int block_size,
                       int dynamic_shared_bytes, struct occupancy *occupancy);
// The registers for each thread with which that many blocks fit.
int registers_left(int block_size, int blocks);
