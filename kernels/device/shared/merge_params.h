// What kerf_attn_merge() hands to its kernel.
#pragma once

#include "kernels/device/shared/params.h"

#define MERGE_MAX_PARTS 16
#define MERGE_PARTS_THREADS 256

struct merge_params {
    struct tensor part_out[MERGE_MAX_PARTS], out;
    const float *part_lse[MERGE_MAX_PARTS];
    float *lse;
    int parts, batch, seq_q, heads, head_dim_v;
};
