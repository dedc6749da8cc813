// The forward kernel families, and the tile scheduling that they share.
#pragma once

#include "kernels/device/shared/tile_order.h"
#include "kernels/host/plan.h"

extern const struct kernel_family portable_family, hopper_family;

// Both list kerf_prepare_tiles as their first helper.
enum { HELPER_PREPARE_TILES };

// Sets the scheduler to `usual`, or to cluster launch control where $FA4_CLC asks for it and the GPU has it.
// Also chooses whether to pack query heads, and the size of a section.
void schedule_choose(const kerf_attn_problem *problem, const struct gpu *gpu, int usual, const char *why,
                     struct kernel_spec *spec);
bool schedule_check(const kerf_attn_problem *problem, const struct kernel_spec *spec, struct error *error);

size_t schedule_workspace_bytes(const struct kerf_attn_plan *plan);
// A tile holds 2^result query heads.
int schedule_pack_log2(const kerf_attn_problem *problem, const struct kernel_spec *spec);
// The numbering of a run's tiles. It keeps its state at the start of the workspace.
struct tile_order schedule_order(const struct run *run);
// Launches the main kernel, after kerf_prepare_tiles where the order needs it.
kerf_status schedule_launch(const struct run *run, const struct tile_order *order,
                            const void *const *arguments, struct error *error);
