// FP8 q k^T once more, by one warp alone, since wgmma would need the other three to agree. It is slow, and
// written to take few registers from the loop around it.
#pragma once

#include "kernels/device/forward/hopper/storage.cuh"
#include "kernels/device/ptx/mma.cuh"

// Of the warp's 16 rows in its warpgroup's tile of queries.
DEVICE void rescore(float (&scores)[TILE_K / 2], u32 queries, u32 keys) {
    // Addresses that came from threadIdx would be computed ahead of that loop, and kept.
    u32 thread;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    u32 first_row = thread % WARPGROUP_THREADS / 32 * 16, row = thread % 32 / 4, byte = thread % 4 * 4;
    clear(scores);
    NO_UNROLL
    for (int chunk = 0; chunk < HEAD_DIM / 16; chunk++) {
        u32 query = queries + QTile::offset(first_row + row, chunk) + byte;
        uint2 upper = widen_e4m3(load_shared_word(query));
        uint2 lower = widen_e4m3(load_shared_word(query + 8 * QTile::SLAB_BYTES));
        u32 a[4] = {upper.x, lower.x, upper.y, lower.y}, key = keys + KTile::offset(row, chunk) + byte;
        UNROLL
        for (int first = 0; first < TILE_K; first += 8) {
            uint2 wide = widen_e4m3(load_shared_word(key + first * KTile::SLAB_BYTES));
            u32 b[2] = {wide.x, wide.y};
            mma<TYPE_FP16>(&scores[first / 2], a, b);
        }
    }
}
