// The kernel in front of the main one. It clears the counter, chooses the pieces, and ranks the sequences for
// tile_at(). Reads the spec's SPLIT_KEYS and SIT_OUT.
#pragma once

#include "kernels/device/ptx/basics.cuh"
#include "kernels/device/shared/queues.h"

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
constexpr int CUT_WARPS = PREPARE_CUT_THREADS / 32, KIND_WARPS = CUT_WARPS / 2;
static_assert(PIECE_LENGTHS == 32, "one for each lane");

// Arrays of two have the thin sequences' entry second.
struct Cutter {
    sequence_load loads[MAX_CUT_BATCH];
    int lengths[2][PIECE_LENGTHS];
    tally tallies[KIND_WARPS][2][PIECE_LENGTHS];
    u32 best_pairs[CUT_WARPS];

    DEVICE void cut_and_rank(const attention_params &p, const tile_order &order) {
        int warp = threadIdx.x / 32;
        NO_UNROLL
        for (int batch = threadIdx.x; batch < p.batch; batch += PREPARE_CUT_THREADS)
            loads[batch] = load_of(MASK, &p, &order, batch, TILE_K);
        __syncthreads();
        if (warp / 2 < p.batch)
            try_lengths(p, order, warp / 2, warp % 2);
        __syncthreads();
        if (warp < 2)
            add_up(min(p.batch, KIND_WARPS), warp);
        __syncthreads();
        u32 pair = quickest_pair(order);
        int full = lengths[0][pair % PIECE_LENGTHS], thin = lengths[1][pair / PIECE_LENGTHS];
        bool by_kind = SIT_OUT && order.counter && set_up_queues(order, pair);
        rank_sequences(p, order, [&](int batch) {
            constexpr int AHEAD_OF_ANY = 1 << 30;
            sequence_load load = loads[batch];
            int pieces = pieces_of(load, load.is_thin ? thin : full);
            return Placement{load.tiles, pieces,
                             longest_piece(load, pieces) + (by_kind && !load.is_thin ? AHEAD_OF_ANY : 0)};
        });
    }

  private:
    // Each lane tries one length on its warp's share of the sequences of one kind.
    DEVICE void try_lengths(const attention_params &p, const tile_order &order, int first, bool thin) {
        constexpr float MOST_BLOCKS = 1 << 26; // in a lane, so that their sum is an integer
        int longest = 1;
        float blocks = 0;
        NO_UNROLL
        for (int batch = lane_index(); batch < p.batch; batch += 32) {
            blocks += loads[batch].tiles * loads[batch].mean;
            longest = max(longest, loads[batch].is_thin == thin ? loads[batch].longest : 1);
        }
        blocks = __reduce_add_sync(ALL_LANES, (u32)fminf(blocks, MOST_BLOCKS));
        int length = piece_length(lane_index(), &order, blocks, __reduce_max_sync(ALL_LANES, longest));
        tally sum = {};
        NO_UNROLL
        for (int batch = first; batch < p.batch; batch += KIND_WARPS)
            if (loads[batch].is_thin == thin)
                sum = tally_sum(sum, tally_of(loads[batch], length, TILE_K));
        tallies[first][thin][lane_index()] = sum;
        if (first == 0)
            lengths[thin][lane_index()] = length;
    }

    // Every block adds in the same order, and so agrees.
    DEVICE void add_up(int count, bool thin) {
        tally sum = tallies[0][thin][lane_index()];
        NO_UNROLL
        for (int index = 1; index < count; index++)
            sum = tally_sum(sum, tallies[index][thin][lane_index()]);
        tallies[0][thin][lane_index()] = sum;
    }

    // Returns whether there are two.
    DEVICE bool set_up_queues(const tile_order &order, u32 pair) const {
        tile_queues queues = choose_queues(tallies[0][0][pair % PIECE_LENGTHS],
                                           tallies[0][1][pair / PIECE_LENGTHS], order.workers);
        if (blockIdx.x == 0 && threadIdx.x == 0)
            *(tile_queues *)order.counter = queues;
        return queues.first_thin != ONE_QUEUE;
    }

    // A pair's number replaces the low bits of its time. Floats that are not negative compare as their bits
    // do.
    DEVICE u32 quickest_pair(const tile_order &order) {
        constexpr u32 PAIRS = PIECE_LENGTHS * PIECE_LENGTHS;
        u32 best = ~0u;
        UNROLL
        for (int round = 0; round < PIECE_LENGTHS / CUT_WARPS; round++) {
            u32 thin = round * CUT_WARPS + threadIdx.x / 32;
            float time = tally_time(tallies[0][0][lane_index()], tallies[0][1][thin], &order);
            best = min(best, __float_as_uint(time) / PAIRS * PAIRS + thin * PIECE_LENGTHS + lane_index());
        }
        best = __reduce_min_sync(ALL_LANES, best);
        if (lane_index() == 0)
            best_pairs[threadIdx.x / 32] = best;
        __syncthreads();
        return __reduce_min_sync(ALL_LANES, best_pairs[lane_index() % CUT_WARPS]) % PAIRS;
    }
};
#endif

extern "C" __global__ void __launch_bounds__(PREPARE_CUT_THREADS)
    kerf_prepare_tiles(const __grid_constant__ attention_params p, const __grid_constant__ tile_order order) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (order.counter && blockIdx.x == 0 && threadIdx.x == 0)
        *order.counter = 0;
#if SPLIT_KEYS
    __shared__ Cutter cutter;
    if (order.partial.slots)
        return cutter.cut_and_rank(p, order);
#endif
    if (order.ranking)
        rank_sequences(p, order, [&](int batch) {
            return Placement{sequence_tiles(&order, query_extent(&p, batch).length), 1,
                             key_extent(&p, batch).length};
        });
}
