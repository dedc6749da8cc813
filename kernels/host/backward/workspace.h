// The workspace of a backward run, and the kernel parameters that point into it.
#pragma once

#include "kernels/device/shared/backward_params.h"
#include "kernels/host/plan.h"

// In `p`, each part of a split group of query heads counts as a KV head.
struct backward_run {
    struct attention_params p;
    struct backward_params g;
};

// A bound on the blocks of a batch. In a packed one, each sequence rounds up by less than one.
static inline int64_t backward_block_count(bool packed, int batch, int seq, int total, int tile) {
    return packed && batch ? (int64_t)total / tile + batch : (int64_t)batch * ceil_div(seq, tile);
}

// Of a query's q, dout and sums of dq.
static inline int backward_query_bytes(int dim, int dim_v) {
    return 6 * dim + 2 * dim_v;
}

// Of one record.
static inline int backward_term_bytes(const struct kernel_spec *spec) {
    return 2 * spec->tile_q * (int)sizeof(float);
}

int64_t backward_most_records(const kerf_attn_problem *problem, const struct kernel_spec *spec);
size_t backward_workspace_bytes(const struct kerf_attn_plan *plan);
struct backward_run backward_run_of(const struct run *run);
