// The latent kernel's shared memory. A block of the cache has nine slabs of 64 columns: four for each summer,
// which are both keys and values, and one of keys alone, whose place the block's weights then take.
//
// Whole blocks would leave room for too few stages. So each summer's last slab is brief: it is the last that
// the scorer reads and the first that the summer gives back, and makes do with one stage less.
#pragma once

#include "kernels/device/forward/key_box.cuh"
#include "kernels/device/forward/work_queue.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/shared/latent_layout.h"

constexpr int SUMMERS = 2, SUM_COLUMNS = HEAD_DIM_V / SUMMERS;

constexpr int SLAB_COLUMNS = 64, SLABS = HEAD_DIM / SLAB_COLUMNS, SUM_SLABS = SUM_COLUMNS / SLAB_COLUMNS;
constexpr int BRIEF_STAGES = STAGES - 1;
// Where two blocks share each load, the tensor cores set the pace, and not memory.
constexpr bool COMPUTE_BOUND = CLUSTER > 1;

using Slab = SharedTile<TILE_K, 2 * SLAB_COLUMNS>;
using LastingTile = SharedTile<TILE_K, (SLABS - SUMMERS) * Slab::SLAB_BYTES>;
using BriefTile = SharedTile<TILE_K, SUMMERS * Slab::SLAB_BYTES>;

DEVICE constexpr bool is_brief(int slab) {
    return slab % SUM_SLABS == SUM_SLABS - 1;
}

// Within its tile.
DEVICE constexpr int slab_place(int slab) {
    return is_brief(slab) ? slab / SUM_SLABS : slab - slab / SUM_SLABS;
}

DEVICE constexpr int slab_at(bool brief, int place) {
    return brief ? (place + 1) * SUM_SLABS - 1 : place + place / (SUM_SLABS - 1);
}

using TailTile = SharedTile<TILE_Q, 2 * (HEAD_DIM - HELD_COLUMNS)>; // the queries' other columns
using WeightTile = SharedTile<TILE_Q, 2 * TILE_K>;

static_assert(TILE_Q == WARPGROUP_ROWS && THREADS == (2 + SUMMERS) * WARPGROUP_THREADS,
              "one produces, and one scores");
static_assert(BRIEF_COLUMNS == SUMMERS * SLAB_COLUMNS, "each summer has one brief slab");
static_assert(WeightTile::BYTES == Slab::BYTES, "the weights take a slab's place");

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
    Pipe<STAGES> lasting; // from the producer, and back from the summers
    Pipe<BRIEF_STAGES> brief;
    Barrier weighed[STAGES];

    DEVICE void init() {
        tiles.init(4 * (1 + SUMMERS) + 1);
        lasting.init(1, CLUSTER * 4 * SUMMERS);
        brief.init(1, CLUSTER * 4 * SUMMERS);
        for (Barrier &barrier : weighed)
            barrier.init(4);
    }
};

struct Storage {
    char lasting[STAGES][LastingTile::BYTES];
    char brief[BRIEF_STAGES][BriefTile::BYTES];
    char query_tail[TailTile::BYTES];
    RowFactors factors[STAGES];
    Control control;

    DEVICE u32 weights(u32 stage) const {
        return shared_address(lasting[stage]) + slab_place(SLABS - 1) * Slab::BYTES;
    }
};

// Where a block lies.
struct BlockPlace {
    Pipe<STAGES>::Place lasting = {0, 0};
    Pipe<BRIEF_STAGES>::Place brief = {0, 0};

    DEVICE void advance() {
        lasting.advance();
        brief.advance();
    }
};

static_assert(sizeof(Storage) <= SHARED_BYTES, "the host has sized shared memory for these tiles");

struct Block {
    const attention_params &p;
    const tile_order &order;
    Storage &shared;
};
