// The Hopper backward kernel's shared memory, where its producer and consumer warps meet.
#pragma once

#include "kernels/device/backward/work.cuh"
#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/tile/layout.cuh"

// Whether the heads are too wide for one warpgroup to hold both dk and dv.
#define WIDE (CLUSTER == 2)

DEVICE int block_rank() {
    return blockIdx.x % CLUSTER;
}

constexpr int CONSUMER_WARPS = 8;
constexpr int BLOCK_KEYS = TILE_K / CLUSTER;
// A warpgroup computes dq transposed, 64 dimensions at a time. If that is all, it takes half of the queries.
constexpr int DQ_PARTS = HEAD_DIM == WARPGROUP_ROWS && !WIDE ? 2 : 1;
constexpr int DQ_QUERIES = TILE_Q / DQ_PARTS;

using KTile = SharedTile<BLOCK_KEYS, 2 * HEAD_DIM>;
using VTile = SharedTile<BLOCK_KEYS, 2 * HEAD_DIM_V>;
using QTile = SharedTile<TILE_Q, 2 * HEAD_DIM>;
using DoutTile = SharedTile<TILE_Q, 2 * HEAD_DIM_V>;
using DsTile = SharedTile<TILE_K, 2 * DQ_QUERIES>;

// What a warpgroup stages for the writer. Its dq lies as it does in the workspace.
using DkTile = SharedTile<WARPGROUP_ROWS, 2 * HEAD_DIM>;
using DvTile = SharedTile<WARPGROUP_ROWS, 2 * HEAD_DIM_V>;
constexpr int DQ_DIM_BYTES = DQ_QUERIES * sizeof(float);
[[maybe_unused]] constexpr int STAGING_BYTES =
    WARPGROUP_ROWS * (DQ_DIM_BYTES > 2 * WIDEST ? DQ_DIM_BYTES : 2 * WIDEST);

static_assert(THREADS == 3 * WARPGROUP_THREADS, "one warpgroup produces, and two consume");
static_assert(DQ_QUERIES % 16 == 0, "wgmma is 16 deep");
static_assert(QTile::BYTES % 1024 == 0 && DoutTile::BYTES % 1024 == 0 && DsTile::BYTES % 1024 == 0,
              "every tile starts where the swizzle does");

// It travels with a step's queries, so that the consumers need not keep their place in registers.
struct StepNote {
    Step step;
    bool masked, last;
};

struct Control {
    Work work[2];
    StepNote notes[STAGES];
    Pipe<2> works;
    Pipe<1> keys, values;
    Pipe<STAGES> queries; // with dout and the row terms
    Barrier keys_to_trim, queries_to_trim[STAGES];
    Pipe<2> ds;
#if WIDE
    Barrier factors_ready[2];
#else
    Pipe<TMA_STORE> results[2]; // of each warpgroup
#endif

    DEVICE void init() {
        constexpr int PRODUCER_WARPS = WIDE ? 2 : 4;
        constexpr int ROLE_WARPS = WIDE ? 4 : CONSUMER_WARPS; // that read K, that read V, or that write dS
        works.init(1, CLUSTER * (CONSUMER_WARPS + PRODUCER_WARPS));
        keys.init(1, ROLE_WARPS);
        values.init(1, ROLE_WARPS);
        queries.init(1, CLUSTER * CONSUMER_WARPS);
        keys_to_trim.init(1);
        for (Barrier &barrier : queries_to_trim)
            barrier.init(1);
        ds.init(ROLE_WARPS, CLUSTER * CONSUMER_WARPS);
        for (int i = 0; i < 2; i++) {
#if WIDE
            factors_ready[i].init(4);
#else
            results[i].init(4, 1);
#endif
        }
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
            works.release<CLUSTER>(tile);
        }
    }
};

struct Storage {
    char k[KTile::BYTES], v[VTile::BYTES];
    char q[STAGES][QTile::BYTES], dout[STAGES][DoutTile::BYTES];
    char ds[2][DQ_PARTS][DsTile::BYTES];
#if !WIDE
    char staging[TMA_STORE][2][STAGING_BYTES];
#endif
    float terms[STAGES][2 * TILE_Q];
    Control control;
};

static_assert(sizeof(Storage) <= SHARED_BYTES, "the host has sized shared memory for these tiles");
