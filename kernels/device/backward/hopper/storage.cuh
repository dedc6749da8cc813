// The Hopper backward kernel's shared memory, where its producer and consumer warps meet.
#pragma once

#include "kernels/device/backward/work.cuh"
#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/tile/layout.cuh"

// Whether the heads are too wide for one warpgroup to hold both dk and dv.
#define WIDE (TILE_K == 64)

constexpr int CONSUMER_WARPS = 8;
// A warpgroup computes dq transposed, 64 dimensions at a time. If that is all, it takes half of the queries.
constexpr int DQ_PARTS = HEAD_DIM == WARPGROUP_ROWS && !WIDE ? 2 : 1;
constexpr int DQ_QUERIES = TILE_Q / DQ_PARTS;

using KTile = SharedTile<TILE_K, 2 * HEAD_DIM>;
using VTile = SharedTile<TILE_K, 2 * HEAD_DIM_V>;
using QTile = SharedTile<TILE_Q, 2 * HEAD_DIM>;
using DoutTile = SharedTile<TILE_Q, 2 * HEAD_DIM_V>;
using DsTile = SharedTile<TILE_K, 2 * DQ_QUERIES>;

static_assert(THREADS == 3 * WARPGROUP_THREADS, "one warpgroup produces, and two consume");
static_assert(DQ_QUERIES % 16 == 0, "wgmma is 16 deep");
static_assert(QTile::BYTES % 1024 == 0 && DoutTile::BYTES % 1024 == 0 && DsTile::BYTES % 1024 == 0,
              "every tile starts where the swizzle does");

struct Control {
    Work work[2];
    Pipe<2> works;
    Pipe<KV_STAGES> keys, values;
    Pipe<STAGES> queries; // with dout and the row terms
    // Each ends one phase in every step.
    Barrier ds_ready, factors_ready;

    DEVICE void init() {
        works.init(1, CONSUMER_WARPS + 1); // the warp that loads K and V reads it too
        keys.init(1, CONSUMER_WARPS);
        values.init(1, WIDE ? CONSUMER_WARPS / 2 : CONSUMER_WARPS);
        queries.init(1, CONSUMER_WARPS);
        ds_ready.init(WIDE ? CONSUMER_WARPS / 2 : CONSUMER_WARPS);
        factors_ready.init(CONSUMER_WARPS);
    }

    // The whole warp calls visit(work) for each of the block's tiles.
    template <class Visit> DEVICE void for_each_work(Visit visit) {
        NO_UNROLL
        for (u32 tile = 0;; tile++) {
            works.wait_for_item(tile);
            const Work &next = work[works.stage(tile)];
            if (!warp_uniform(next.valid))
                return;
            visit(next);
            __syncwarp();
            works.release(tile);
        }
    }
};

struct Storage {
    char k[KV_STAGES][KTile::BYTES], v[KV_STAGES][VTile::BYTES];
    char q[STAGES][QTile::BYTES], dout[STAGES][DoutTile::BYTES];
    char ds[2][DQ_PARTS][DsTile::BYTES];
#if TMA_STORE
    float dq[CONSUMER_WARPS][16 * DQ_QUERIES];
#endif
#if WIDE
    float4 factors[TILE_Q / 8][WARPGROUP_THREADS];
#endif
    float terms[STAGES][2 * TILE_Q];
    Control control;
};

static_assert(sizeof(Storage) <= SHARED_BYTES, "the host has sized shared memory for these tiles");
