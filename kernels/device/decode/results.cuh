// From the teams' results to the output: merged in the block, then in the cluster or by a second kernel.
#pragma once

#include "kernels/device/decode/merge.cuh"
#include "kernels/device/decode/team.cuh"
#include "kernels/device/ptx/mbarrier.cuh"

// An item is four neighbouring columns of a row.
constexpr int ROW_ITEMS = HEAD_DIM_V / 4;

struct Item {
    int row, column;

    DEVICE explicit Item(u32 index) : row(index / ROW_ITEMS), column(index % ROW_ITEMS * 4) {}
};

DEVICE float *team_results(int team) {
    return (float *)shared_memory + team * TILE_Q * RESULT_PITCH(HEAD_DIM_V);
}

// The row after the last team's belongs to the whole block.
DEVICE float *team_lse(int team) {
    return (float *)(shared_memory + LSE_OFFSET) + team * TILE_Q;
}

DEVICE float4 *team_values(int team, Item item) {
    return (float4 *)(team_results(team) + item.row * RESULT_PITCH(HEAD_DIM_V) + item.column);
}

DEVICE float4 *partial_values(const decode_order &order, int slot, Item item) {
    return (float4 *)(order.partial_out + size_t(slot * order.tile_rows + item.row) * HEAD_DIM_V +
                      item.column);
}

DEVICE float *partial_lse(const decode_order &order, int slot, Item item) {
    return order.partial_lse + slot * order.tile_rows + item.row;
}

// The sink joins here, once for each row, as a piece whose values are 0.
DEVICE void store_output(const Work &work, Item item, Piece piece) {
    const attention_params &p = work.p;
    query_row row = column_row(&work.order, work.heads, item.row);
    int slot = work.sequence.queries.slot, token = work.sequence.queries.start + row.token;
    if (p.sinks)
        piece = merge({piece, Piece{{0, 0, 0, 0}, p.sinks[row.head]}});
    if (item.column < p.head_dim_v)
        store_values<OUT_DTYPE, !UNALIGNED_TENSORS>(
            tensor_row(&p.out, 2, slot, token, row.head) + 2 * item.column, piece.values);
    if (p.lse && item.column == 0)
        p.lse[slot * p.lse_batch_stride + row.head * p.lse_head_stride + token] = piece.lse;
}

// Each block of the cluster merges some of the items, reading the others' shared memory.
DEVICE void merge_in_cluster(const Work &work, share part) {
#if __CUDA_ARCH__ >= 900
    constexpr int WARP_ITEMS = 32 / MERGE_SPREAD;
    cluster_sync();
    NO_UNROLL
    for (int first = (warp_index() * part.weight + part.begin) * WARP_ITEMS;
         first < work.sequence.rows * ROW_ITEMS; first += WARPS * part.weight * WARP_ITEMS) {
        Item item(first + lane_index() % WARP_ITEMS);
        Piece merged = merge_all<4, MERGE_SPREAD>(part.weight, [&](int rank) {
            return Piece{*in_block(team_values(0, item), rank), *in_block(team_lse(TEAMS) + item.row, rank)};
        });
        if (lane_index() < WARP_ITEMS)
            store_output(work, item, merged);
    }
    cluster_sync_relaxed(); // no block may leave while it is being read
#endif
}

// The whole block calls it, once the teams' results are in shared memory.
DEVICE void merge_teams(const Work &work, share part) {
    bool whole = part.end - part.begin == part.weight;
    NO_UNROLL
    for (int index = threadIdx.x; index < work.sequence.rows * ROW_ITEMS; index += THREADS) {
        Item item(index);
        Piece pieces[TEAMS];
        UNROLL
        for (int team = 0; team < TEAMS; team++)
            pieces[team] = {*team_values(team, item), team_lse(team)[item.row]};
        Piece merged = TEAMS == 1 ? pieces[0] : merge(pieces);
        if (whole) {
            store_output(work, item, merged);
            continue;
        }
        int slot = partial_slot(blockIdx.x, part.begin == 0);
        *(work.order.balanced ? partial_values(work.order, slot, item) : team_values(0, item)) =
            merged.values;
        if (item.column == 0)
            *(work.order.balanced ? partial_lse(work.order, slot, item) : team_lse(TEAMS) + item.row) =
                merged.lse;
    }
    if (!whole && !work.order.balanced)
        merge_in_cluster(work, part);
}
