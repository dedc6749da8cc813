// The latent kernel's shared memory. A stage holds a block of the cache: 512 columns that are both keys and
// values, and 64 that are keys alone.
#pragma once

#include "kernels/device/forward/key_box.cuh"
#include "kernels/device/forward/work_queue.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/shared/latent_layout.h"

constexpr int SUMMERS = 2, SUM_COLUMNS = HEAD_DIM_V / SUMMERS;
constexpr int HELD_COLUMNS = HELD_COLUMNS_OF(TILE_K);

using CacheTile = SharedTile<TILE_K, 2 * HEAD_DIM>;
using QuarterTile = SharedTile<TILE_K, 2 * HEAD_DIM_V / 4>;         // of the values
using TailTile = SharedTile<TILE_Q, 2 * (HEAD_DIM - HELD_COLUMNS)>; // the queries' other columns
using WeightTile = SharedTile<TILE_Q, 2 * TILE_K>;

static_assert(TILE_Q == WARPGROUP_ROWS && THREADS == (2 + SUMMERS) * WARPGROUP_THREADS,
              "one produces, and one scores");

// What goes to the summers with a block's weights: for each pair of rows that a lane holds, what to scale the
// sums by before this block, and after it if it is the tile's last.
struct RowFactors {
    float2 before[TILE_Q / 2], after[TILE_Q / 2];

    static DEVICE int pair() {
        return threadIdx.x % WARPGROUP_THREADS / 4;
    }
};

struct Control {
    WorkQueue tiles;
    Pipe<STAGES> blocks; // from the producer, and back from the summers
    Barrier weighed[STAGES];

    DEVICE void init() {
        tiles.init(4 * (1 + SUMMERS) + 1);
        blocks.init(1, CLUSTER * 4 * SUMMERS);
        for (Barrier &barrier : weighed)
            barrier.init(4);
    }
};

struct Storage {
    char cache[STAGES][CacheTile::BYTES];
    char weights[STAGES][WeightTile::BYTES];
    char query_tail[TailTile::BYTES];
    RowFactors factors[STAGES];
    Control control;
};

static_assert(sizeof(Storage) <= SHARED_BYTES, "the host has sized shared memory for these tiles");

struct Block {
    const attention_params &p;
    const tile_order &order;
    Storage &shared;
};
