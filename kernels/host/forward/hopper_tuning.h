// The Hopper forward kernel's default choices, as `kerf-attn bench --tune` found them on an H100.
#pragma once

#include "kernels/host/family.h"

// Sets the tiles, stages, cluster and softmax choices for the spec's types, head sizes and mask.
void hopper_choose_tiles(const kerf_attn_problem *problem, struct kernel_spec *spec);
