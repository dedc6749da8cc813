// What the kernel of KERF_ATTN_CLEAR_UNUSED_ROWS is given.
#pragma once

#include "kernels/device/shared/sequence.h"

#define CLEAR_THREADS 256

struct packed_result {
    struct tensor tensor;
    float *lse; // [heads, total]; may be null
    const int *cu_seqlens, *seqused;
    int total, heads, dim;
};

struct unused_rows_params {
    struct packed_result results[3];
    int batch;
};
