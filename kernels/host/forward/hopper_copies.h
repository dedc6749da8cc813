// The copies of FP8 keys and values that the Hopper forward kernel reads in their place: values transposed
// for FP8 queries, or a whole cache widened ahead for 16-bit ones. They lie in the workspace after the
// schedule.
#pragma once

#include "kernels/host/forward/forward.h"
#include "kernels/host/tma_cache.h"

enum { HELPER_TRANSPOSE_VALUES = HELPER_MERGE_PIECES + 1, HELPER_WIDEN_CACHE };

// Whether to set widen_ahead.
bool copies_pay_for_cache(const kerf_attn_problem *problem, const struct kernel_spec *spec);

static inline bool copies_has_values(const struct kernel_spec *spec) {
    return spec->dtype == TYPE_E4M3 || spec->widen_ahead;
}

size_t copies_bytes(const struct kerf_attn_plan *plan);
struct tma_view copies_key_view(const struct run *run);
struct tma_view copies_value_view(const struct run *run);
// Launches the kernel that makes them, if the plan has any.
bool copies_make(const struct run *run, struct error *error);
