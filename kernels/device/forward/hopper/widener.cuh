// Over an FP8 cache, one more warpgroup stands between the producer and the consumers, and widens each block.
#pragma once

#include "kernels/device/forward/hopper/storage.cuh"
#include "kernels/device/tile/widen.cuh"

#if WIDEN
template <int TYPE> DEVICE uint2 widen_word(u32 word) {
    if constexpr (TYPE == TYPE_FP16)
        return widen_e4m3(word);
    else
        return {widen_pair<0, 1>(word), widen_pair<2, 3>(word)};
}

// Rows from `rows` on become zeros. A thread takes eight elements at a time, which keeps both sides free of
// bank conflicts.
template <int TYPE, class From, class To> DEVICE void widen_tile(u32 from, u32 to, int rows) {
    constexpr int ROW_CHUNKS = To::BYTES / To::ROWS / 16,
                  ROW_THREADS = ROW_CHUNKS % 16 == 0 ? 16 : To::SLAB_CHUNKS;
    constexpr int PASS_ROWS = WARPGROUP_THREADS / ROW_THREADS, AT_ONCE = To::ROWS / PASS_ROWS < 4 ? 2 : 4;
    static_assert(To::ROWS % (AT_ONCE * PASS_ROWS) == 0, "every thread takes equally many");
    u32 thread = threadIdx.x % WARPGROUP_THREADS, first_row = thread / ROW_THREADS;
    UNROLL
    for (int chunks = 0; chunks < ROW_CHUNKS; chunks += ROW_THREADS) {
        u32 chunk = chunks + thread % ROW_THREADS;
        u32 source = from + From::offset(first_row, chunk / 2) + chunk % 2 * 8,
            target = to + To::offset(first_row, chunk);
        UNROLL
        for (int row = 0; row < To::ROWS; row += AT_ONCE * PASS_ROWS) {
            uint2 bytes[AT_ONCE];
            UNROLL
            for (int i = 0; i < AT_ONCE; i++)
                bytes[i] = load_shared_words(source + (row + i * PASS_ROWS) * From::SLAB_BYTES);
            UNROLL
            for (int i = 0; i < AT_ONCE; i++) {
                uint2 low = widen_word<TYPE>(bytes[i].x), high = widen_word<TYPE>(bytes[i].y);
                store_shared(target + (row + i * PASS_ROWS) * To::SLAB_BYTES, {low.x, low.y, high.x, high.y});
            }
        }
        NO_UNROLL
        for (int row = 0; rows < To::ROWS && row < To::ROWS; row += PASS_ROWS)
            if (int(first_row) + row >= rows)
                store_shared(target + row * To::SLAB_BYTES, {0, 0, 0, 0});
    }
}

template <int TYPE, class From, class To>
DEVICE void widen_block(Pipe<STAGES> &source, const char *from, Pipe<STAGES> &target, const char *to,
                        u32 item, int rows) {
    target.wait_for_room(item);
    source.wait_for_item(item);
    widen_tile<TYPE, From, To>(shared_address(from) + source.stage(item) * From::BYTES,
                               shared_address(to) + target.stage(item) * To::BYTES, rows);
    fence_async_proxy();
    __syncwarp();
    source.release(item);
    if (lane_index() == 0)
        target.full[target.stage(item)].arrive();
}

DEVICE void widen(const Block &b) {
    Storage &shared = b.shared;
    Control &control = shared.control;
    u32 item = 0;
    NO_UNROLL
    for (u32 tile = 0;; control.tiles.release(tile++)) {
        const Work &work = control.tiles.wait_for(tile);
        if (!warp_uniform(work.valid))
            return;
        control.tiles.for_each_block(tile, work.blocks.all.end, work.blocks.all.begin, [&](int block) {
            widen_block<DTYPE, LoadedKTile, KTile>(control.narrow_keys, shared.narrow_k[0], control.keys,
                                                   shared.k[0], item, TILE_K);
            widen_block<VALUE_TYPE, LoadedVTile, VTile>(control.narrow_values, shared.narrow_v[0],
                                                        control.values, shared.v[0], item++,
                                                        warp_uniform(work.keys.length) - block * TILE_K);
        });
    }
}
#endif
