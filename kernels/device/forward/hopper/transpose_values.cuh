// Copies FP8 values into the layout of hopper_params.h, with zeros past each sequence's end.
#pragma once

#include "kernels/device/forward/hopper/copied_block.cuh"
#include "kernels/device/ptx/copy.cuh"

#if DTYPE == TYPE_E4M3
extern "C" __global__ void __launch_bounds__(COPY_THREADS)
    kerf_transpose_values(const __grid_constant__ attention_params p, char *transposed) {
    using Tile = SharedTile<TILE_K, HEAD_DIM_V>;
    __shared__ __align__(1024) char rows[Tile::BYTES];

    CopiedBlock block(p);
    if (!block.is_seen(p))
        return;
    load_tile<Tile, COPY_THREADS, Copy::ASYNC>(shared_address(rows), threadIdx.x, p.head_dim_v,
                                               [&](int row) { return block.row(p, p.v, row); });
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();

    // An FP8 A operand wants four neighbouring keys from each lane, but the scores give it two pairs, 8
    // apart. Rather than trade weights between lanes, store those four keys side by side. ldmatrix is given
    // 32 keys in the order that deals each lane eight of them, for two columns, so that stores fill sectors.
    int matrix = lane_index() / 8, receiver = lane_index() % 8 / 2;
    int key = receiver / 2 * 16 + receiver % 2 * 4 + matrix / 2 * 2 + matrix % 2 * 8 + lane_index() % 2;
    char *out = transposed + (long long)blockIdx.x * Tile::BYTES;
    for (int chunk = warp_index(); chunk < HEAD_DIM_V / 16; chunk += COPY_THREADS / 32) {
        UNROLL
        for (int first = 0; first < TILE_K; first += 32) {
            u32 pairs[4];
            load_matrices_transposed(pairs, shared_address(rows) + Tile::offset(first + key, chunk));
            UNROLL
            for (int odd = 0; odd < 2; odd++) {
                int column = 16 * chunk + lane_index() / 4 * 2 + odd, bytes = odd ? 0x7531 : 0x6420;
                *(uint2 *)(out + column * TILE_K + first + lane_index() % 4 * 8) = {
                    __byte_perm(pairs[0], pairs[1], bytes), __byte_perm(pairs[2], pairs[3], bytes)};
            }
        }
    }
}
#endif
