// The kernel in front of the main one. It clears the counter, and ranks a packed batch for tile_at().
#pragma once

#include "kernels/device/ptx/basics.cuh"
#include "kernels/device/shared/tile_order.h"

// A warp ranks one sequence.
extern "C" __global__ void kerf_prepare_tiles(const __grid_constant__ attention_params p,
                                              const __grid_constant__ tile_order order) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (order.counter && blockIdx.x == 0 && threadIdx.x == 0)
        *order.counter = 0;
    int batch = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    if (!order.ranking || batch >= p.batch)
        return;
    int seq_k = key_extent(&p, batch).length, rank = 0, tiles_before = 0;
    NO_UNROLL
    for (int other = lane_index(); other < p.batch; other += 32) {
        if (ranks_before(other, key_extent(&p, other).length, batch, seq_k)) {
            rank++;
            tiles_before += sequence_tiles(&order, query_extent(&p, other).length);
        }
    }
    rank = __reduce_add_sync(ALL_LANES, rank);
    tiles_before = __reduce_add_sync(ALL_LANES, tiles_before);
    if (lane_index() == 0)
        order.ranking[rank] = {batch, tiles_before + sequence_tiles(&order, query_extent(&p, batch).length)};
}
