// Loading a block of keys or values by TMA.
#pragma once

#include "kernels/device/forward/work.cuh"
#include "kernels/device/tile/boxes.cuh"

// A block is loaded as boxes of BOX_ROWS: one for each lane from pages, else one for each block of the
// cluster. A slot of -1 is outside the tensor, and loads zeros.
struct KeyBox {
    BoxCorner corner;
    int index;

    DEVICE KeyBox(const attention_params &p, const Work &work, int block)
        : index(PAGED ? lane_index() : blockIdx.x % CLUSTER) {
        int key = block * TILE_K + index * BOX_ROWS;
        corner = {0, work.kv_head, work.keys.start + key, work.keys.length ? work.keys.slot : -1};
        if (PAGED && index < TILE_K / BOX_ROWS) {
            cache_row place = paged_row(&p, work.keys, key);
            corner.row = place.row;
            corner.slot = place.page;
        }
    }

    template <class Tile> DEVICE void load(const char *tile, const tensor_map &map, Barrier &done) const {
        if (elect_one())
            done.arrive_expecting(Tile::BYTES);
        __syncwarp();
        u32 to = shared_address(tile) + index * BOX_ROWS * Tile::SLAB_BYTES;
        if (PAGED ? index < TILE_K / BOX_ROWS && index % CLUSTER == blockIdx.x % CLUSTER : elect_one())
            load_slabs<Tile, KV_DTYPE == TYPE_E4M3 ? 1 : 2, CLUSTER>(to, map, corner, done);
    }
};
