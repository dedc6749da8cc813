// The Hopper forward kernel's default choices, as measured on an H100; `kerf-attn bench --tune` searches
// them.
#pragma once

#include "kernels/host/family.h"

// Sets the tiles, stages, and cluster for the spec's types, head sizes and mask.
void hopper_choose_tiles(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec);
