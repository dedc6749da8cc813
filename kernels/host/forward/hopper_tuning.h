// The Hopper forward kernel's default choices, as measured on an H100; `kerf-attn bench --tune` searches
// them.
#pragma once

#include "kernels/host/family.h"

// Sets the tiles, stages, and cluster for the spec's types, head sizes and mask.
void hopper_choose_tiles(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec);
// Once split_keys is settled too: departs from those choices where other buffers need the room, or do more.
void hopper_choose_buffers(struct kernel_spec *spec);

// Whether the cache is FP8 under 16-bit queries.
static inline bool hopper_widens(const struct kernel_spec *spec) {
    return spec->kv_dtype != spec->dtype && !spec->widen_ahead;
}
