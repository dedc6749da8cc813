// Every block of keys adds its share of dq to float32 sums in the workspace. In deterministic mode the
// blocks take turns at each record, first keys first, which fixes the order of the additions.
//
// With FIRST_TURN_STORES, the first turn always comes first, and stores instead of adding, so that the sums
// need no clearing. That takes a warp of its own to send dq, for which waiting is cheap.
#pragma once

#include "kernels/device/backward/work.cuh"

constexpr int RECORD_SUMS = TILE_Q * HEAD_DIM;

// The fragment whose corner is this dimension and query of the block.
DEVICE float *dq_fragment(const backward_params &g, u32 record, int dim, int query) {
    return g.dq_sums + (u64)record * RECORD_SUMS + (dim * TILE_Q + query * 16);
}

template <int N> DEVICE void add_to_sums(float *fragment, const float (&dq)[N]) {
    float *to = fragment + 4 * lane_index();
    UNROLL
    for (int i = 0; i < N; i += 4, to += 4 * 32) {
#if __CUDA_ARCH__ >= 900
        asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(dq[i]), "f"(dq[i + 1]),
                     "f"(dq[i + 2]), "f"(dq[i + 3])
                     : "memory");
#else
        UNROLL
        for (int k = 0; k < 4; k++)
            atomicAdd(to + k, dq[i + k]);
#endif
    }
}

// The whole warp calls it.
DEVICE int turn_at(const attention_params &p, const Work &work, Step step) {
    int earlier = turn_of_key_block(MASK, &p.mask, work.key_block, step.block, work.seq(), TILE_Q, TILE_K);
    if (!SPARSE)
        return earlier;
    int selected = 0;
    NO_UNROLL
    for (int back = lane_index(); back < earlier; back += 32)
        selected += step.is_selected(p, work, work.key_block - 1 - back);
    return __reduce_add_sync(ALL_LANES, selected);
}

// Waits until this many warps have ended a turn at the record.
DEVICE void await_turns(const backward_params &g, u32 record, int count) {
    asm volatile("{.reg .pred early; .reg .s32 done;\npoll: ld.acquire.gpu.global.s32 done, [%0];"
                 " setp.lt.s32 early, done, %1; @early bra poll;}" ::"l"(g.turns + record),
                 "r"(count)
                 : "memory");
}

DEVICE void end_turn(const backward_params &g, u32 record) {
    __syncwarp();
    if (lane_index() == 0)
        asm volatile("red.release.gpu.global.add.s32 [%0], 1;" ::"l"(g.turns + record) : "memory");
}
