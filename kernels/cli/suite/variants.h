// The kernel variants that a suite's jobs need, compiled up front on all cores.
#pragma once

#include "kernels/cli/suite/suite.h"
#include "kernels/host/gpu.h"
#include "kernels/host/jit.h"

struct variant {
    struct kernel_spec spec;
    char name[sizeof((struct job *)0)->kernel];
    bool built;
    enum jit_origin origin;
    struct kernel_resources resources;
    struct error failure; // unless it was built
};

struct variants {
    struct variant *items;
    size_t count;
};

// `arch` is as in "sm_90a", or NULL for this machine's GPU.
bool target_open(const char *arch, struct gpu *gpu, struct error *error);
// The problem of a case under one more tuning, and its kernel.
kerf_status select_kernel(const struct attn_case *c, const char *tuning, const struct gpu *gpu,
                          struct kernel_spec *spec, struct error *error);

// Names each pending job's kernel and puts it in the kernel cache. A job that has no kernel, or whose kernel
// does not compile, is finished. False without a compiler. The caller frees variants->items.
bool variants_build(struct suite *suite, const struct gpu *gpu, struct variants *variants,
                    struct error *error);
