// What planning needs to know about a GPU, real or imagined.
#pragma once

#include "common/toolchain/driver.h"

struct gpu {
    int ordinal; // -1 when only described
    int arch;    // 90 for sm_90
    int sm_count;
    int block_shared_bytes; // the most that a block can have
    int sm_shared_bytes;    // and all blocks of an SM together
    int l2_bytes;
    cu_context context; // the primary one
};

// An ordinal of -1 means the GPU that is current on this thread, or else the first.
bool gpu_open(int ordinal, struct gpu *gpu, struct error *error);
// The usual card of an architecture such as "sm_90a" or "90", for planning and compiling without one.
bool gpu_describe(const char *arch, struct gpu *gpu, struct error *error);

bool gpu_is_supported(const struct gpu *gpu, struct error *error);
// How many blocks with so much shared memory an SM holds.
int gpu_blocks_per_sm(const struct gpu *gpu, int shared_bytes);

// Makes the GPU current on this thread, unless it already is. Pass `pushed` on to gpu_leave().
bool gpu_enter(const struct gpu *gpu, bool *pushed, struct error *error);
void gpu_leave(bool pushed);
