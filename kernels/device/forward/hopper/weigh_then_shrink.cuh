// The softmax step for FP8. Its weights have little room, so a first try without the maximum often fails, and
// a second would cost too much. But floats have room, and can be scaled. The scores are gone by then; the
// keys stay, in case even floats overflow.
#pragma once

#include "kernels/device/forward/hopper/products.cuh"
#include "kernels/device/ptx/mma.cuh"

// rescore() needs the queries in shared memory, and registers that a wide head or a feature does not leave.
constexpr bool SHRINK_WEIGHTS =
    FP8 && RELEASE_Q_LATE && HEAD_DIM_V <= 128 && !(ALIBI || BENDS || USER_MASK || DROPOUT);

// q k^T once more for the warp's 16 rows, by that warp alone, since wgmma would need the other three to
// agree. It is slow, and written to take few registers from the loop around it.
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

DEVICE void weigh_afresh(Products &c) {
    float again[TILE_K / 2];
    rescore(again, c.q_address(), shared_address(c.b.shared.k[c.key_place.stage]));
    c.softmax.move_reference(again);
    c.softmax.exponentiate(again);
    c.pack_weights(again);
}

DEVICE void weigh_then_shrink(Products &c) {
    float exact[TILE_K / 2], sums[2];
    wgmma_wait<1>();
    pin(c.scores);
    c.finish_values();
    c.softmax.weigh<POLYNOMIAL_EVERY>(exact, sums, c.scores);
    c.pack_weights(exact);
    if (!c.softmax.accept(sums)) {
        if (c.softmax.shrink(exact, sums))
            c.pack_weights(exact);
        else
            weigh_afresh(c);
        c.out.rescale(c.softmax.correction);
    }
    c.control.keys.release<CLUSTER>(c.key_place);
}
