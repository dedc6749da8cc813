// The forward kernel families, and the tile scheduling that they share.
#pragma once

#include "kernels/device/shared/tile_order.h"
#include "kernels/host/plan.h"

extern const struct kernel_family portable_family, hopper_family, latent_family;

enum { WARPGROUP_ROWS = 64 };

// Each lists kerf_prepare_tiles as its first helper. One that has split_keys lists kerf_merge_pieces next.
enum { HELPER_PREPARE_TILES, HELPER_MERGE_PIECES };

// What the families for sm_90 share: whether they can load the problem's tensors.
bool tma_accepts(const kerf_attn_problem *problem, const struct gpu *gpu, struct error *why_not);

// Sets the scheduler to `usual`, or to cluster launch control where $FA4_CLC asks for it and the GPU has it.
// Also chooses whether to pack query heads, and the size of a section.
void schedule_choose(const kerf_attn_problem *problem, const struct gpu *gpu, int usual, const char *why,
                     struct kernel_spec *spec);
// Whether these tiles would get the line scheduler.
bool schedule_wants_line(const kerf_attn_problem *problem, const struct gpu *gpu,
                         const struct kernel_spec *spec);
// Once the tiles are chosen: sets split_keys if whole ones could leave some workers idle for long, and the
// scheduler that suits the pieces.
void schedule_choose_pieces(const kerf_attn_problem *problem, const struct gpu *gpu,
                            struct kernel_spec *spec);
bool schedule_complete(const kerf_attn_problem *problem, struct kernel_spec *spec, struct error *error);

size_t schedule_workspace_bytes(const struct kerf_attn_plan *plan);
// The numbering of a run's tiles. It keeps its state at the start of the workspace.
struct tile_order schedule_order(const struct run *run);
// Launches the main kernel, between its helpers where the order needs them.
kerf_status schedule_launch(const struct run *run, const struct tile_order *order,
                            const void *const *arguments, struct error *error);
