// From merged results to the output. Reads the spec's HEAD_DIM_V, OUT_DTYPE and UNALIGNED_TENSORS.
#pragma once

#include "kernels/device/shared/params.h"
#include "kernels/device/tile/merge.cuh"

// An item is four neighbouring columns of a row.
constexpr int ROW_ITEMS = HEAD_DIM_V / 4;

struct Item {
    int row, column;

    DEVICE Item(u32 row, u32 index_in_row) : row(row), column(4 * index_in_row) {}
    DEVICE explicit Item(u32 index) : Item(index / ROW_ITEMS, index % ROW_ITEMS) {}
};

// Where an item of the output goes. It is worked out while the values are still on their way.
struct Destination {
    char *values; // null if there is nothing to write
    float *lse;
    float sink;

    DEVICE Destination(const attention_params &p, int slot, int token, int head, int column, bool wanted) {
        values = tensor_row(&p.out, 2, slot, token, head) + 2 * column;
        values = wanted && column < p.head_dim_v ? values : nullptr;
        lse = p.lse + slot * p.lse_batch_stride + head * p.lse_head_stride + token;
        lse = wanted && p.lse && column == 0 ? lse : nullptr;
        sink = p.sinks ? p.sinks[head] : NEGATIVE_INFINITY;
    }

    // For a later column of the same row.
    DEVICE Destination moved(const attention_params &p, int from, int to) const {
        Destination later = *this;
        later.values = to < p.head_dim_v ? values + 2 * (to - from) : nullptr;
        later.lse = nullptr;
        return later;
    }

    // The sink joins here, once for each row, as a piece whose values are 0.
    DEVICE void store(WeightedSum sum, bool in_earnest = true) const {
        if (sink != NEGATIVE_INFINITY)
            sum.add({Piece{{0, 0, 0, 0}, Mass::of_logit(sink)}});
        Piece piece = sum.result();
        if (in_earnest && values)
            store_values<OUT_DTYPE, !UNALIGNED_TENSORS>(values, piece.values);
        if (in_earnest && lse)
            *lse = piece.mass.lse();
    }
};

// Past L1, since another kernel has only just written it.
DEVICE Mass load_mass(const Mass *mass) {
    float2 pair = __ldcg((const float2 *)mass);
    return {pair.x, pair.y};
}
