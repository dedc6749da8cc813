// One tile of a forward run, resolved into rows and blocks of keys, and the results of its rows.
#pragma once

#include "kernels/device/forward/scheduler.cuh"
#include "kernels/device/tile/dropout.cuh"
#include "kernels/device/tile/scores.cuh"
#include "kernels/device/tile/softmax.cuh"

constexpr bool PACK_HEADS = FLAGS & FLAG_MULTI_TOKEN;

struct QueryRow {
    int token, head;
};

struct alignas(16) Work {
    key_blocks blocks;
    extent queries, keys;
    int first_row; // of this block, in its column; may be negative
    int first_head, kv_head, batch, split;
    int valid;

    DEVICE QueryRow row(const tile_order &order, int tile_row) const {
        int pack_log2 = PACK_HEADS ? order.pack_log2 : 0, index = first_row + tile_row;
        return {index >> pack_log2, first_head + (index & ((1 << pack_log2) - 1))};
    }

    DEVICE bool holds(QueryRow row) const {
        return (u32)row.token < (u32)queries.length;
    }

    DEVICE int position(int token) const {
        return token + keys.length - queries.length;
    }
};

// The blocks of a cluster take neighbouring rows, and agree on the keys.
DEVICE Work next_work(Scheduler &scheduler) {
    const attention_params &p = scheduler.p;
    tile_index tile;
    Work work = {};
    if (scheduler.next(tile) == NO_TILE)
        return work;
    work.valid = true;
    work.batch = tile.batch;
    work.split = tile.split;
    work.queries = query_extent(&p, tile.batch);
    work.keys = key_extent(&p, tile.batch);
    work.first_head = tile.head_pack << scheduler.order.pack_log2;
    work.kv_head = divide(work.first_head, p.group);
    work.first_row = tile.m_block * CLUSTER * TILE_Q;
    // Under a causal mask the first tile is the shortest, so that is where rows to spare cost least.
    if (MASK == MASK_CAUSAL && SPARSE == SPARSE_NONE && TILE_Q == 192)
        work.first_row -= spare_rows(&scheduler.order, work.queries.length) / 64 * 64;
    int first = max(work.row(scheduler.order, 0).token, 0);
    int last = min(work.row(scheduler.order, CLUSTER * TILE_Q - 1).token, work.queries.length - 1);
    work.blocks =
        visible_blocks(MASK, &p.mask, work.position(first), work.position(last), work.keys.length, TILE_K);
    work.first_row += blockIdx.x % CLUSTER * TILE_Q;
    return work;
}

// For the fragment whose 16 rows start at `tile_row`.
DEVICE ScoreRule score_rule(const attention_params &p, const tile_order &order, const Work &work,
                            int tile_row, float scale) {
    ScoreRule rule(p, scale, work.keys.length);
    UNROLL
    for (int half = 0; half < 2; half++) {
        QueryRow row = work.row(order, tile_row + lane_row(half));
        rule.set_row(p, half, work.batch, row.head, work.position(row.token));
    }
    return rule;
}

DEVICE QueryDropout query_dropout(const attention_params &p, const Work &work, int tile_row) {
    static_assert(!DROPOUT || !PACK_HEADS, "dropout takes a fragment's rows to be neighbouring queries");
    return {dropout_stream(&p.dropout, work.batch, work.first_head), work.first_row + tile_row};
}

// Ends a fragment's softmax, writes its LSE, and returns what to scale its output by.
template <class RowSoftmax>
DEVICE RowTotals finish_rows(const attention_params &p, const tile_order &order, const Work &work,
                             int tile_row, const RowSoftmax &softmax) {
    QueryRow rows[2] = {work.row(order, tile_row + lane_row(0)), work.row(order, tile_row + lane_row(1))};
    RowTotals totals =
        p.sinks ? softmax.finish({p.sinks[rows[0].head], p.sinks[rows[1].head]}) : softmax.finish();
    if (DROPOUT) {
        totals.factor[0] *= p.dropout.scale;
        totals.factor[1] *= p.dropout.scale;
    }

    // The first two lanes of a row write one value each.
    int half = lane_index() % 4;
    QueryRow row = half ? rows[1] : rows[0];
    if (p.lse && half < 2 && work.split == 0 && work.holds(row))
        p.lse[work.queries.slot * p.lse_batch_stride + row.head * p.lse_head_stride + work.queries.start +
              row.token] = (half ? totals.mass[1] : totals.mass[0]).lse();
    return totals;
}

// Writes a fragment of the output straight from registers.
template <int N>
DEVICE void store_output(const attention_params &p, const tile_order &order, const Work &work, int tile_row,
                         const u32 (&packed)[N]) {
    int first_column = work.split * 4 * N;
    char *rows[2];
    UNROLL
    for (int half = 0; half < 2; half++) {
        QueryRow row = work.row(order, tile_row + lane_row(half));
        char *bytes = tensor_row(&p.out, 2, work.queries.slot, work.queries.start + row.token, row.head);
        rows[half] = work.holds(row) ? bytes + 2 * first_column : nullptr;
    }
    store_fragment<!UNALIGNED_TENSORS>(rows, packed, p.head_dim_v - first_column);
}
