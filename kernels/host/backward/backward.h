// The backward kernel families, and the choices and sequence of launches that they share.
#pragma once

#include "kernels/host/backward/workspace.h"

extern const struct kernel_family portable_backward_family, hopper_backward_family;

#define BACKWARD_HELPERS                                                                                     \
    {                                                                                                        \
        "kerf_prepare_tiles", "kerf_open_records", "kerf_write_dq", "kerf_sum_group_parts",                  \
            "kerf_write_dsinks"                                                                              \
    }

// What no backward family takes.
bool backward_accepts(const kerf_attn_problem *problem, struct error *why_not);
// Chooses the order of the tiles.
void backward_choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec);
// Once the tiles are settled: chooses the splits unless tuning has, and checks what the families share.
bool backward_complete(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                       struct error *error);

// `maps` is the main kernel's first parameter, or NULL if it has none.
kerf_status backward_launch(const struct run *run, const struct backward_run *backward,
                            const struct backward_maps *maps, struct error *error);
