// From a spec to a cubin, through the disk cache. Needs NVRTC but no GPU.
#pragma once

#include <kerf/attention.h>

#include "kernels/host/cubin_cache.h"
#include "kernels/host/spec.h"

enum jit_origin { JIT_FROM_CACHE, JIT_COMPILED, JIT_COMPILED_BUT_NOT_STORED };

// A cache that cannot be written is no failure; `origin` says so, and `error` says why.
kerf_status jit_compile(const struct kernel_spec *spec, struct cubin *cubin, enum jit_origin *origin,
                        struct error *error);

struct kernel_resources {
    int registers;         // of the main kernel, at launch
    int spill_bytes;       // stores and loads, over all of the variant's kernels
    bool wgmma_serialized; // ptxas gave up overlapping wgmma instructions
};

struct kernel_resources jit_resources(const struct kernel_spec *spec, const struct cubin *cubin);
