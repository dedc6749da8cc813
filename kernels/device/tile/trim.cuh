// Trimming a SharedTile that TMA has filled.
#pragma once

#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/tile/layout.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
// TMA fills in zeros past the tensor's end, but not past a sequence's. Those rows may hold NaN, which a
// weight of 0 would not cancel. One warp calls this.
template <class Tile> DEVICE void zero_rows_from(const char *tile, int first_row) {
    NO_UNROLL
    for (int byte = first_row * Tile::SLAB_BYTES + 16 * lane_index(); byte < Tile::SLAB_STRIDE;
         byte += 16 * 32) {
        UNROLL
        for (int slab = 0; slab < Tile::SLABS; slab++)
            store_shared(shared_address(tile) + slab * Tile::SLAB_STRIDE + byte, {0, 0, 0, 0});
    }
    fence_async_proxy();
    __syncwarp();
}
#endif
