// One tile of a forward run, resolved into rows and blocks of keys, and the results of its rows.
#pragma once

#include "kernels/device/forward/scheduler.cuh"
#include "kernels/device/tile/dropout.cuh"
#include "kernels/device/tile/load.cuh"
#include "kernels/device/tile/scores.cuh"
#include "kernels/device/tile/softmax.cuh"

constexpr bool PACK_HEADS = FLAGS & FLAG_MULTI_TOKEN;
using ScoreRule = FragmentRule<PACK_HEADS>;

// Gathered rows can start anywhere, so the blocks of a cluster halve those that they have.
constexpr bool HALVE_ROWS = CLUSTER == 2 && GATHER_Q;

struct QueryRow {
    int token, head;
};

struct alignas(16) Work {
    key_blocks blocks;
    extent queries, keys;
    int first_row; // of this block, in its column; may be negative
    int rows;      // that it has room for
    int first_head, kv_head, batch, split;
    int slot; // for the results of a piece; WHOLE if they go to the output
    bool valid;
    bool is_alone; // no other tile reads these keys, so they should not push anything out of L2

    static constexpr int WHOLE = -1;

    DEVICE bool is_piece() const {
        return SPLIT_KEYS && slot != WHOLE;
    }

    DEVICE QueryRow row(const tile_order &order, int tile_row) const {
        int index = first_row + tile_row;
        // Unless the queries are gathered, a pack is a power of two.
        int token = !PACK_HEADS ? index
                    : GATHER_Q  ? divide(index, order.pack)
                                : index >> (order.pack.shift - 31);
        return {HALVE_ROWS && tile_row >= rows ? queries.length : token,
                first_head + (PACK_HEADS ? index - token * order.pack.value : 0)};
    }

    DEVICE bool holds(QueryRow row) const {
        return (u32)row.token < (u32)queries.length;
    }

    DEVICE int position(int token) const {
        return token + keys.length - queries.length;
    }
};

DEVICE void cut_piece(const tile_order &order, const tile_index &tile, Work &work) {
    work.slot = slot_of_piece(&tile.piece, tile.piece.index);
    work.blocks = piece_of_blocks(work.blocks, &tile);
    int rows = min(work.queries.length * order.pack.value - work.first_row, work.rows);
    if (lane_index() == 0)
        order.partial.notes[work.slot] = {tile.piece,      work.first_row,    rows,
                                          work.first_head, work.queries.slot, work.queries.start};
}

// The blocks of a cluster take neighbouring rows, and agree on the keys.
DEVICE Work next_work(Scheduler &scheduler) {
    const attention_params &p = scheduler.p;
    tile_index tile;
    Work work = {};
    if (!scheduler.next(tile))
        return work;
    work.valid = true;
    work.batch = tile.batch;
    work.split = tile.split;
    work.queries = query_extent(&p, tile.batch);
    work.keys = key_extent(&p, tile.batch);
    work.first_head = tile.head_pack * scheduler.order.pack.value;
    work.kv_head = divide(work.first_head, p.group);
    // Narrower heads share lines of L2 with their neighbours.
    work.is_alone = SPLIT_KEYS && (p.head_dim | p.head_dim_v) % (KV_DTYPE == TYPE_E4M3 ? 128 : 64) == 0 &&
                    scheduler.order.pack.value == p.group.value &&
                    work.queries.length * p.group.value <= CLUSTER * TILE_Q;
    work.first_row = tile.m_block * CLUSTER * TILE_Q;
    // Under a causal mask the first tile is the shortest, so that is where rows to spare cost least.
    if (MASK == MASK_CAUSAL && SPARSE == SPARSE_NONE && !USER_SCORE && !SPLIT_KEYS && !GATHER_Q &&
        TILE_Q == 192)
        work.first_row -= spare_rows(&scheduler.order, work.queries.length) / 64 * 64;
    work.rows = CLUSTER * TILE_Q;
    int first = max(work.row(scheduler.order, 0).token, 0);
    int last = min(work.row(scheduler.order, CLUSTER * TILE_Q - 1).token, work.queries.length - 1);
    work.blocks =
        visible_blocks(MASK, &p.mask, work.position(first), work.position(last), work.keys.length, TILE_K);
    int rows_left = work.queries.length * scheduler.order.pack.value - work.first_row;
    work.rows = HALVE_ROWS ? min(ceil_div(rows_left, 2), TILE_Q) : TILE_Q;
    work.first_row += blockIdx.x % CLUSTER * work.rows;
    work.slot = Work::WHOLE;
    if (SPLIT_KEYS && tile.piece.count > 1)
        cut_piece(scheduler.order, tile, work);
    return work;
}

// For the fragment whose 16 rows start at `tile_row`.
DEVICE ScoreRule score_rule(const attention_params &p, const tile_order &order, const Work &work,
                            int tile_row, float scale) {
    ScoreRule rule(p, scale);
    UNROLL
    for (int half = 0; half < 2; half++) {
        QueryRow row = work.row(order, tile_row + lane_row(half));
        rule.set_row(p, half, {work.batch, row.head, row.token, 0, work.queries.length, work.keys.length});
    }
    return rule;
}

DEVICE QueryDropout query_dropout(const attention_params &p, const Work &work, int tile_row) {
    static_assert(!DROPOUT || !PACK_HEADS, "dropout takes a fragment's rows to be neighbouring queries");
    return {dropout_stream(&p.dropout, work.batch, work.first_head), work.first_row + tile_row};
}

// Ends a fragment's softmax, writes its LSE or a piece's masses, and returns what to scale its output by.
template <class RowSoftmax>
DEVICE RowTotals finish_rows(const attention_params &p, const tile_order &order, const Work &work,
                             int tile_row, const RowSoftmax &softmax) {
    QueryRow rows[2] = {work.row(order, tile_row + lane_row(0)), work.row(order, tile_row + lane_row(1))};
    RowTotals totals = p.sinks && !work.is_piece()
                           ? softmax.finish({p.sinks[rows[0].head], p.sinks[rows[1].head]})
                           : softmax.finish();
    if (DROPOUT) {
        totals.factor[0] *= p.dropout.scale;
        totals.factor[1] *= p.dropout.scale;
    }

    // The first two lanes of a row write one value each.
    int half = lane_index() % 4;
    QueryRow row = half ? rows[1] : rows[0];
    if (half >= 2 || work.split || !work.holds(row))
        return totals;
    Mass mass = half ? totals.mass[1] : totals.mass[0];
    if (work.is_piece())
        ((Mass *)order.partial.masses)[work.slot * TILE_Q + tile_row + lane_row(half)] = mass;
    else if (p.lse)
        p.lse[work.queries.slot * p.lse_batch_stride + row.head * p.lse_head_stride + work.queries.start +
              row.token] = mass.lse();
    return totals;
}

// Writes a fragment of the output, or of a piece's results, straight from registers.
template <int N>
DEVICE void store_output(const attention_params &p, const tile_order &order, const Work &work, int tile_row,
                         const u32 (&packed)[N], int first_column) {
    char *rows[2];
    UNROLL
    for (int half = 0; half < 2; half++) {
        int index = tile_row + lane_row(half);
        QueryRow row = work.row(order, index);
        char *bytes = work.is_piece() ? order.partial.values + (work.slot * TILE_Q + index) * 2 * HEAD_DIM_V
                                      : tensor_row(&p.out, 2, work.queries.slot,
                                                   work.queries.start + row.token, row.head);
        rows[half] = work.holds(row) ? bytes + 2 * first_column : nullptr;
    }
    store_fragment<!UNALIGNED_TENSORS>(rows, packed,
                                       (work.is_piece() ? HEAD_DIM_V : p.head_dim_v) - first_column);
}

constexpr int Q_BYTES = DTYPE == TYPE_E4M3 ? 1 : 2;

DEVICE const char *query_start(const attention_params &p, const Work &work, QueryRow row) {
    return tensor_row(&p.q, Q_BYTES, work.queries.slot, work.queries.start + row.token, row.head);
}

// Starts copying the rows of q from `tile_row` on, whatever the pack. Rows that hold no query become zeros.
template <class Tile, int LOADERS>
DEVICE void gather_queries(const attention_params &p, const tile_order &order, const Work &work, u32 tile,
                           int tile_row) {
    load_tile<Tile, LOADERS, Copy::ASYNC>(tile, threadIdx.x % LOADERS, Q_BYTES * p.head_dim, [&](int index) {
        QueryRow row = work.row(order, tile_row + index);
        return SourceRow{query_start(p, work, row), work.holds(row)};
    });
    commit_copies();
}
