// The backward kernel families, and the workspace and sequence of launches that they share.
#pragma once

#include "kernels/device/shared/backward_params.h"
#include "kernels/host/plan.h"

extern const struct kernel_family portable_backward_family, hopper_backward_family;

#define BACKWARD_HELPERS                                                                                     \
    { "kerf_prepare_tiles", "kerf_open_records", "kerf_write_dq", "kerf_write_dsinks" }

// What no backward family takes.
bool backward_accepts(const kerf_attn_problem *problem, struct error *why_not);
// Chooses the order of the tiles.
void backward_choose(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec);
bool backward_check(const kerf_attn_problem *problem, const struct kernel_spec *spec, struct error *error);

size_t backward_workspace_bytes(const struct kerf_attn_plan *plan);
// `maps` is the main kernel's first parameter, or NULL if it has none.
kerf_status backward_launch(const struct run *run, const struct backward_maps *maps, struct error *error);

// Of one step, in shared memory.
static inline int backward_term_bytes(const struct kernel_spec *spec) {
    return 2 * spec->tile_q * (int)sizeof(float);
}
