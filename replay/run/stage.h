// A bundle set up on the GPU: its code loaded, and its buffers placed and filled.
#pragma once

#include "common/toolchain/driver.h"
#include "replay/bundle/pointers.h"

enum placement {
    PLACE_AS_RECORDED, // in whole pages; what cannot have its address keeps its place within pages
    PLACE_APART,       // each buffer is an allocation of its exact size, whose bounds a sanitizer sees
};

struct stage {
    const struct bundle *bundle;
    VEC(cu_module) modules;
    VEC(cu_kernel) functions; // for each launch
    VEC(char *) arguments;
    VEC(void *) allocations;
    extent_vec recorded;
    uint64_t *addresses; // where those lie now
    size_t relocated;    // allocations that lie elsewhere
};

// The slow part of stage_open(), for those who want it done beforehand.
bool stage_open_gpu(struct error *error);
// Release the stage either way.
bool stage_open(struct stage *stage, const struct bundle *bundle, enum placement placement,
                struct error *error);
// Frees the device's memory of a stage that was placed apart. False if a fault has ended the context.
bool stage_clear(const struct stage *stage);
// Only the host's memory.
void stage_release(struct stage *stage);
// Puts back the buffers that the recorded launches wrote, or else all.
bool stage_reset(const struct stage *stage, bool all, struct error *error);
// Makes the launches and waits. `ending` becomes the CUresult of a fault, or 0.
bool stage_run(const struct stage *stage, int *ending, float *milliseconds, struct error *error);

enum { STAGE_CHUNK = 16 << 20 };
// Part of what a buffer should hold before or after the launches, with its pointers relocated.
void stage_contents(const struct stage *stage, size_t buffer, bool after, uint64_t offset, void *out,
                    size_t size);
