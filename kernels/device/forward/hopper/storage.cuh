// The Hopper forward kernel's shared memory, where its producer and consumer warps meet.
#pragma once

#include "kernels/device/forward/work_queue.cuh"
#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/tile/layout.cuh"

// Whether keys and values arrive as FP8 under 16-bit queries.
#define WIDEN (KV_DTYPE != DTYPE && !WIDEN_AHEAD)

constexpr bool FP8 = DTYPE == TYPE_E4M3;
constexpr int ELEMENT_BYTES = FP8 ? 1 : 2;
// Of the values and their weights. The hardware widens FP8 to fp16 alone.
constexpr int VALUE_TYPE = WIDEN ? TYPE_FP16 : DTYPE;
constexpr int CONSUMERS = TILE_Q / WARPGROUP_ROWS;
constexpr bool KEEP_Q = !(FLAGS & FLAG_LIMIT_QK_FRAGMENTS);

using QTile = SharedTile<WARPGROUP_ROWS, ELEMENT_BYTES * HEAD_DIM>;
using KTile = SharedTile<TILE_K, ELEMENT_BYTES * HEAD_DIM>;
// wgmma cannot transpose FP8, so those values arrive transposed.
using VTile = SharedTile<FP8 ? HEAD_DIM_V : TILE_K, FP8 ? TILE_K : 2 * HEAD_DIM_V>;
using OutTile = SharedTile<16, 2 * HEAD_DIM_V>; // one for each consumer warp

// What the producer loads.
using LoadedKTile = SharedTile<TILE_K, KTile::BYTES / TILE_K / (1 + WIDEN)>;
using LoadedVTile = SharedTile<VTile::ROWS, VTile::BYTES / VTile::ROWS / (1 + WIDEN)>;

static_assert(THREADS == (CONSUMERS + 1 + WIDEN) * WARPGROUP_THREADS, "one warpgroup produces");
static_assert(TILE_K * ELEMENT_BYTES % 32 == 0, "wgmma is 32 bytes deep");
static_assert(QTile::BYTES % 1024 == 0 && KTile::BYTES % 1024 == 0 && VTile::BYTES % 1024 == 0 &&
                  OutTile::BYTES % 1024 == 0,
              "every tile starts where the swizzle does");

// The warps that load Q. The producer's other two load K and V.
constexpr int QUERY_WARPS = GATHER_Q && CONSUMERS > 1 ? 2 : 1;

constexpr bool MAY_BE_LEAN = SCHEDULER == SCHEDULER_LINE && TILE_Q == LEAN_TILE_ROWS;

// Whether only the first consumer has rows in this block's tiles. The others then leave at once.
DEVICE bool is_lean(const tile_order &order) {
    return MAY_BE_LEAN && blockIdx.x >= order.workers - order.lean_workers;
}

struct Control {
    WorkQueue tiles;
    Pipe<Q_STAGES> queries[CONSUMERS];
    Pipe<STAGES> keys, values;
    Barrier last_values;
#if WIDEN
    Pipe<STAGES> narrow_keys, narrow_values;
#endif

    DEVICE void init(int consumer_warps) {
        tiles.init(consumer_warps + QUERY_WARPS + 1 + 4 * WIDEN);
        UNROLL
        for (auto &pipe : queries)
            pipe.init(1, 4);
        keys.init(WIDEN ? 4 : 1, CLUSTER * consumer_warps);
        values.init(WIDEN ? 4 : 1, CLUSTER * consumer_warps);
        last_values.init(1);
#if WIDEN
        narrow_keys.init(1, 4);
        narrow_values.init(1, 4);
#endif
    }
};

struct Storage {
    char k[STAGES][KTile::BYTES];
    char v[STAGES][VTile::BYTES];
    char q[Q_STAGES][CONSUMERS][QTile::BYTES];
#if TMA_STORE
    char out[4 * CONSUMERS][OutTile::BYTES];
#endif
#if WIDEN
    char narrow_k[STAGES][LoadedKTile::BYTES], narrow_v[STAGES][LoadedVTile::BYTES];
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
