// A variant's kernels, loaded into the driver once and kept for the life of the process.
#pragma once

#include <kerf/attention.h>

#include "kernels/host/family.h"

struct module {
    char *name; // of the main kernel
    cu_kernel main;
    cu_kernel helpers[MAX_HELPER_KERNELS]; // in the family's order; NULL where the variant has none
};

// Compiles if need be, and readies the kernels on `gpu`, which must be current.
// Different variants compile in parallel, and threads that want the same one wait for it.
kerf_status module_get(const struct kernel_spec *spec, const struct gpu *gpu, const struct module **module,
                       struct error *error);

struct launch {
    cu_kernel kernel;
    unsigned grid[3]; // a dimension after the first that is left 0 counts as 1
    int threads, shared_bytes;
    int cluster;           // blocks along x
    bool overlap_previous; // see wait_for_previous_kernel(); sm_90 and later
    cu_stream stream;
};

// `arguments` points at each of the kernel's parameters.
bool module_launch(const struct launch *launch, const void *const *arguments, struct error *error);
