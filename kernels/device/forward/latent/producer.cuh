// The warps that load the cache, and draw the next tile's queries into L2.
#pragma once

#include "kernels/device/forward/latent/storage.cuh"

constexpr int BOXES = TILE_K / BOX_ROWS; // of a slab

// One lane calls copy(corner, offset) for each box of a tile. The blocks of a cluster share out the slabs.
// `own` is this lane's box.
template <bool BRIEF, class Tile, class Copy> DEVICE void for_each_box(const KeyBox &own, Copy copy) {
    NO_UNROLL
    for (int box = 0; box < BOXES; box++) {
        BoxCorner corner = {0, warp_uniform(own.corner.head), __shfl_sync(ALL_LANES, own.corner.row, box),
                            __shfl_sync(ALL_LANES, own.corner.slot, box)};
        if (elect_one()) {
            UNROLL
            for (int first = 0; first < Tile::SLABS; first += CLUSTER) {
                int place = first + blockIdx.x % CLUSTER;
                corner.element = SLAB_COLUMNS * slab_at(BRIEF, place);
                if (place < Tile::SLABS)
                    copy(corner, place * Slab::BYTES + box * BOX_ROWS * Slab::SLAB_BYTES);
            }
        }
    }
}

template <bool BRIEF, class Tile>
DEVICE void load_part(const KeyBox &own, const char *tile, const tensor_map &map, u64 policy, Barrier &done) {
    if (elect_one())
        done.arrive_expecting(Tile::BYTES);
    for_each_box<BRIEF, Tile>(own, [&](BoxCorner corner, int offset) {
        tma_load_hinted<CLUSTER>(shared_address(tile) + offset, map, corner, done, policy);
    });
}

DEVICE void produce(const Block &b, const tensor_map &map) {
    Control &control = b.shared.control;
    u32 item = 0;
    control.tiles.schedule(b.p, b.order, [&](const Work &work, int block) {
        KeyBox box(b.p, work, block, lane_index());
        u64 policy = eviction_policy(warp_uniform(work.is_alone));
        u32 stage = control.lasting.stage(item);
        control.lasting.wait_for_room(item);
        // The first block and the queries arrive sooner if no other load queues with them.
        if (COMPUTE_BOUND && item == 1)
            control.lasting.wait_for_item(0u);
        load_part<false, LastingTile>(box, b.shared.lasting[stage], map, policy, control.lasting.full[stage]);
        // A brief slab's load has less time than memory needs. More prefetches than these cost more than they
        // save.
        if (COMPUTE_BOUND && BOXES == 1)
            for_each_box<true, BriefTile>(box, [&](BoxCorner corner, int) { tma_prefetch(map, corner); });
        stage = control.brief.stage(item);
        control.brief.wait_for_room(item++);
        load_part<true, BriefTile>(box, b.shared.brief[stage], map, policy, control.brief.full[stage]);
    });
}

// The scorer can load a tile's queries only once it has done with the tile before.
DEVICE void prefetch_queries(const Block &b) {
    WorkQueue &tiles = b.shared.control.tiles;
    NO_UNROLL
    for (u32 tile = 0;; tiles.release(tile++)) {
        const Work &work = tiles.wait_for(tile);
        if (!work.valid)
            return;
        NO_UNROLL
        for (int index = lane_index(); (tile || COMPUTE_BOUND) && index < TILE_Q; index += 32) {
            QueryRow row = work.row(b.order, index);
            if (work.holds(row))
                bulk_prefetch(query_start(b.p, work, row), 2 * HEAD_DIM);
        }
    }
}
