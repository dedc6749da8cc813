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
    size_t workspace_bytes;           // what the family needs, without the slack for aligning it
};
