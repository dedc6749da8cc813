#pragma once

#include "kernels/host/module.h"

// Never changes after it is created.
struct kerf_attn_plan {
    kerf_attn_problem problem; // normalized, without its tuning string
    struct gpu gpu;
    struct kernel_spec spec;
    const struct module *module;
    const struct module *append;      // NULL without KERF_ATTN_APPEND
    const struct module *unused_rows; // NULL without KERF_ATTN_CLEAR_UNUSED_ROWS
    const struct module *classify;    // NULL unless a mask function needs a block mask
    size_t workspace_bytes;           // what the family needs, without the slack for aligning it
};

// Given its problem and its GPU, fills in all of a plan but the modules.
kerf_status plan_choose(kerf_attn_plan *plan, struct error *error);

// One launch of a run's sequence. The plan's main kernel gets its shared memory and its cluster.
struct launch_step {
    cu_kernel kernel;
    int blocks, threads;   // no blocks, no launch
    bool overlap_previous; // where the GPU can
    const void *const *arguments;
};

kerf_status launch_steps(const struct run *run, const struct launch_step *steps, size_t count,
                         struct error *error);
