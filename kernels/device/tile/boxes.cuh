// Moving a SharedTile by TMA, as one box for each slab.
#pragma once

#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/tile/layout.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
template <class Tile, int ELEMENT_BYTES, int BLOCKS = 1, bool ONCE = false>
DEVICE void load_slabs(u32 tile, const tensor_map &map, BoxCorner corner, Barrier &done) {
    int first = corner.element;
    UNROLL
    for (int slab = 0; slab < Tile::SLABS; slab++) {
        corner.element = first + slab * Tile::SLAB_BYTES / ELEMENT_BYTES;
        if constexpr (ONCE)
            tma_load_hinted<BLOCKS>(tile + slab * Tile::SLAB_STRIDE, map, corner, done,
                                    eviction_policy(true));
        else
            tma_load<BLOCKS>(tile + slab * Tile::SLAB_STRIDE, map, corner, done);
    }
}

// Of 16-bit elements.
template <class Tile> DEVICE void store_slabs(const tensor_map &map, BoxCorner corner, u32 tile) {
    UNROLL
    for (int slab = 0; slab < Tile::SLABS; slab++) {
        corner.element = slab * Tile::SLAB_BYTES / 2;
        tma_store(map, corner, tile + slab * Tile::SLAB_STRIDE);
    }
}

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
