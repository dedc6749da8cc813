// A matrix in shared memory, laid out as TMA writes it and wgmma reads it, which also suits ldmatrix.
// Its columns are cut into slabs up to 128 bytes wide. Within a slab, the 16-byte chunks of each row are
// permuted so that the same chunk of eight neighbouring rows falls into different banks.
#pragma once

#include "kernels/device/ptx/copy.cuh"
#include "kernels/device/shared/arithmetic.h"

template <int ROW_COUNT, int ROW_BYTES> struct SharedTile {
    static constexpr int ROWS = ROW_COUNT;
    static constexpr int SLAB_BYTES = SLAB_BYTES_OF(ROW_BYTES);
    static constexpr int SLAB_CHUNKS = SLAB_BYTES / 16;
    static constexpr int SLABS = ROW_BYTES / SLAB_BYTES;
    static constexpr int SLAB_STRIDE = ROWS * SLAB_BYTES;
    static constexpr int BYTES = ROWS * ROW_BYTES;
    static_assert(ROWS % 8 == 0 && ROW_BYTES % 32 == 0, "a tile is made of whole swizzle patterns");

    // A tile starts at a multiple of 8 * SLAB_BYTES.
    static DEVICE u32 offset(u32 row, u32 chunk) {
        u32 twist = row * SLAB_CHUNKS / 8 % SLAB_CHUNKS;
        return chunk / SLAB_CHUNKS * SLAB_STRIDE + row * SLAB_BYTES + (chunk % SLAB_CHUNKS ^ twist) * 16;
    }

    // The address that this lane gives ldmatrix for the square of 16 rows by 32 bytes at (row, step), where
    // `row` is a multiple of 16. The four matrices go down first, as an A operand and a transposed B need...
    static DEVICE u32 square_down(u32 tile, int row, int step) {
        return moved(tile + offset(lane_index() % 16, lane_index() / 16), row, step);
    }

    // ...or across first, as a plain B needs.
    static DEVICE u32 square_across(u32 tile, int row, int step) {
        return moved(tile + offset(lane_index() / 16 * 8 + lane_index() % 8, lane_index() / 8 % 2), row,
                     step);
    }

  private:
    // Written so that all but one XOR folds into the instruction's constant offset.
    static DEVICE u32 moved(u32 address, int row, int step) {
        return (address ^ 32 * step % SLAB_BYTES) + 32 * step / SLAB_BYTES * SLAB_STRIDE + row * SLAB_BYTES;
    }
};
