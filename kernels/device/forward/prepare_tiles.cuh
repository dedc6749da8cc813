// The kernel in front of the main one. It clears the counter, chooses the pieces, and ranks the sequences for
// tile_at(). Reads the spec's SPLIT_KEYS.
#pragma once

#include "kernels/device/ptx/basics.cuh"
#include "kernels/device/shared/pieces.h"

struct Placement {
    int tiles, pieces;
    int length; // by which it is ranked
};

// A warp ranks one sequence.
template <class Place>
DEVICE void rank_sequences(const attention_params &p, const tile_order &order, Place place) {
    int batch = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    if (batch >= p.batch)
        return;
    Placement mine = place(batch);
    int count = 0, tiles = 0, slots = 0;
    NO_UNROLL
    for (int index = lane_index(); index < p.batch; index += 32) {
        Placement other = place(index);
        if (!ranks_before(batch, mine.length, index, other.length)) {
            count++;
            tiles += other.tiles * other.pieces;
            slots += other.pieces > 1 ? other.tiles * other.pieces : 0;
        }
    }
    int rank = __reduce_add_sync(ALL_LANES, count) - 1; // it has counted itself
    tiles = __reduce_add_sync(ALL_LANES, tiles);
    slots = __reduce_add_sync(ALL_LANES, slots);
    if (lane_index() == 0)
        order.ranking[rank] = {batch, mine.pieces, tiles, slots};
}

#if SPLIT_KEYS
// Each lane tries one length on its warp's sequences. Every block adds in the same order, and so agrees.
DEVICE int choose_piece_length(const attention_params &p, const tile_order &order,
                               const sequence_load *loads) {
    constexpr int WARP_COUNT = PREPARE_CUT_THREADS / 32;
    static_assert(PIECE_LENGTHS == 32, "one for each lane");
    __shared__ tally tallies[WARP_COUNT][PIECE_LENGTHS];
    float blocks = 0;
    int longest = 1;
    for (int batch = lane_index(); batch < p.batch; batch += 32) {
        blocks += loads[batch].tiles * loads[batch].mean;
        longest = max(longest, loads[batch].longest);
    }
    UNROLL
    for (int distance = 16; distance; distance /= 2)
        blocks += __shfl_xor_sync(ALL_LANES, blocks, distance);
    longest = __reduce_max_sync(ALL_LANES, longest);

    int length = piece_length(lane_index(), &order, blocks, longest);
    tally mine = {}, all = {};
    for (int batch = threadIdx.x / 32; batch < p.batch; batch += WARP_COUNT)
        mine = tally_sum(mine, tally_of(&order, loads[batch], length));
    tallies[threadIdx.x / 32][lane_index()] = mine;
    __syncthreads();
    UNROLL
    for (int warp = 0; warp < WARP_COUNT; warp++)
        all = tally_sum(all, tallies[warp][lane_index()]);
    // Positive floats compare as their bits do.
    int time = __float_as_int(tally_time(all, &order, length, longest));
    return __reduce_max_sync(ALL_LANES, time == __reduce_min_sync(ALL_LANES, time) ? length : 0);
}

DEVICE void cut_and_rank(const attention_params &p, const tile_order &order) {
    __shared__ sequence_load loads[MAX_CUT_BATCH];
    for (int batch = threadIdx.x; batch < p.batch; batch += PREPARE_CUT_THREADS)
        loads[batch] = load_of(MASK, &p, &order, batch, TILE_K);
    __syncthreads();
    int length = choose_piece_length(p, order, loads);
    rank_sequences(p, order, [&](int batch) {
        int pieces = pieces_of(loads[batch], length);
        return Placement{loads[batch].tiles, pieces, ceil_div(loads[batch].longest, pieces)};
    });
}
#endif

extern "C" __global__ void __launch_bounds__(PREPARE_CUT_THREADS)
    kerf_prepare_tiles(const __grid_constant__ attention_params p, const __grid_constant__ tile_order order) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (order.counter && blockIdx.x == 0 && threadIdx.x == 0)
        *order.counter = 0;
#if SPLIT_KEYS
    if (order.partial.slots)
        return cut_and_rank(p, order);
#endif
    if (order.ranking)
        rank_sequences(p, order, [&](int batch) {
            return Placement{sequence_tiles(&order, query_extent(&p, batch).length), 1,
                             key_extent(&p, batch).length};
        });
}
