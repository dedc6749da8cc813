// Loading a block of keys or values by TMA.
#pragma once

#include "kernels/device/forward/work.cuh"
#include "kernels/device/shared/hopper_params.h"
#include "kernels/device/tile/boxes.cuh"

constexpr bool LOADS_PAGES = PAGED && !WIDEN_AHEAD;

// Where a block's copy lies in the workspace.
DEVICE int copied_slot(const attention_params &p, const Work &work, int block) {
    return work.keys.length ? first_copied_block(&p, work.keys, work.batch, TILE_K) + block : -1;
}

// A block is loaded as boxes of BOX_ROWS: one for each lane from pages, else one for each block of the
// cluster. A slot of -1 is outside the tensor, and loads zeros.
struct KeyBox {
    BoxCorner corner;
    int index;
    bool read_once; // only from pages: behind elect_one(), ptxas 13.0 issues the loads of both branches

    DEVICE KeyBox(const attention_params &p, const Work &work, int block,
                  int box = LOADS_PAGES ? lane_index() : blockIdx.x % CLUSTER)
        : index(box), read_once(SPLIT_KEYS && LOADS_PAGES && work.is_alone) {
        int key = block * TILE_K + index * BOX_ROWS;
        corner = {0, work.kv_head, work.keys.start + key, work.keys.length ? work.keys.slot : -1};
        if (WIDEN_AHEAD)
            corner = {0, work.kv_head, index * BOX_ROWS, copied_slot(p, work, block)};
        if (LOADS_PAGES && index < TILE_K / BOX_ROWS) {
            cache_row place = paged_row(&p, work.keys, key);
            corner.row = place.row;
            corner.slot = place.page;
        }
    }

    template <class Tile> DEVICE void load(const char *tile, const tensor_map &map, Barrier &done) const {
        constexpr int LOADED_BYTES = KV_DTYPE == TYPE_E4M3 && !WIDEN_AHEAD ? 1 : 2; // of an element
        if (elect_one())
            done.arrive_expecting(Tile::BYTES);
        __syncwarp();
        u32 to = shared_address(tile) + index * BOX_ROWS * Tile::SLAB_BYTES;
        bool loads =
            LOADS_PAGES ? index < TILE_K / BOX_ROWS && index % CLUSTER == blockIdx.x % CLUSTER : elect_one();
        if (loads && read_once)
            load_slabs<Tile, LOADED_BYTES, CLUSTER, true>(to, map, corner, done);
        else if (loads)
            load_slabs<Tile, LOADED_BYTES, CLUSTER>(to, map, corner, done);
    }
};
