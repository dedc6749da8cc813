// The Hopper forward kernel's shared memory, where its producer and consumer warps meet.
#pragma once

#include "kernels/device/forward/work.cuh"
#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/shared/hopper_params.h"
#include "kernels/device/tile/layout.cuh"

constexpr bool FP8 = DTYPE == TYPE_E4M3;
constexpr int ELEMENT_BYTES = FP8 ? 1 : 2;
constexpr int CONSUMERS = TILE_Q / WARPGROUP_ROWS;
constexpr int CONSUMER_WARPS = 4 * CONSUMERS;
constexpr bool KEEP_Q = !(FLAGS & FLAG_LIMIT_QK_FRAGMENTS);

using QTile = SharedTile<WARPGROUP_ROWS, ELEMENT_BYTES * HEAD_DIM>;
using KTile = SharedTile<TILE_K, ELEMENT_BYTES * HEAD_DIM>;
// wgmma cannot transpose FP8, so those values arrive transposed.
using VTile = SharedTile<FP8 ? HEAD_DIM_V : TILE_K, FP8 ? TILE_K : 2 * HEAD_DIM_V>;
using OutTile = SharedTile<16, 2 * HEAD_DIM_V>; // one for each consumer warp

static_assert(THREADS == (CONSUMERS + 1) * WARPGROUP_THREADS, "one warpgroup produces");
static_assert(TILE_K * ELEMENT_BYTES % 32 == 0, "wgmma is 32 bytes deep");
static_assert(QTile::BYTES % 1024 == 0 && KTile::BYTES % 1024 == 0 && VTile::BYTES % 1024 == 0 &&
                  OutTile::BYTES % 1024 == 0,
              "every tile starts where the swizzle does");

// A consumer reads a tile's description until it has started the next, and the producer runs one ahead.
constexpr int WORK_STAGES = 4;

// Of a tile's FP8 tensors. The producer fetches them, since consumers have neither time nor registers to
// spare.
struct Descales {
    float q, k, v;
};

struct Control {
    Work work[WORK_STAGES];
    Descales descales[WORK_STAGES];
    Pipe<WORK_STAGES> works;
    Pipe<Q_STAGES> queries[CONSUMERS];
    Pipe<STAGES> keys, values;
    Barrier last_values;
    Scheduler::Shared scheduler;

    DEVICE void init() {
        works.init(1, CONSUMER_WARPS + 2); // the warps that load Q and V read it too
        UNROLL
        for (auto &pipe : queries)
            pipe.init(1, 4);
        keys.init(1, CLUSTER * CONSUMER_WARPS);
        values.init(1, CLUSTER * CONSUMER_WARPS);
        last_values.init(1);
    }

    DEVICE const Work &wait_for_work(u32 tile) {
        works.wait_for_item(tile);
        return work[works.stage(tile)];
    }

    DEVICE void release_work(u32 tile) {
        __syncwarp();
        works.release(tile);
    }
};

struct Storage {
    char k[STAGES][KTile::BYTES];
    char v[STAGES][VTile::BYTES];
    char q[Q_STAGES][CONSUMERS][QTile::BYTES];
#if TMA_STORE
    char out[CONSUMER_WARPS][OutTile::BYTES];
#endif
    Control control;
};

static_assert(sizeof(Storage) <= SHARED_BYTES, "the host has sized shared memory for these tiles");

// What every role works with.
struct Block {
    const attention_params &p;
    const tile_order &order;
    const hopper_maps &maps;
    Storage &shared;
};
