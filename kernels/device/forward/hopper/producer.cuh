// The producer warpgroup. One warp each schedules and loads K, loads V, and loads Q, so that none waits
// behind another's full buffer. Keys are visited from the last block down.
#pragma once

#include "kernels/device/forward/hopper/storage.cuh"
#include "kernels/device/forward/key_box.cuh"

// The buffers that TMA fills.
struct Ring {
    Pipe<STAGES> &pipe;
    char *tiles;
};

DEVICE Ring loaded(Storage &shared, bool keys) {
#if WIDEN
    return keys ? Ring{shared.control.narrow_keys, shared.narrow_k[0]}
                : Ring{shared.control.narrow_values, shared.narrow_v[0]};
#else
    return keys ? Ring{shared.control.keys, shared.k[0]} : Ring{shared.control.values, shared.v[0]};
#endif
}

DEVICE void produce_work_and_keys(const Block &b) {
    Ring ring = loaded(b.shared, true);
    u32 item = 0;
    b.shared.control.tiles.schedule(b.p, b.order, [&](const Work &work, int block) {
        KeyBox box(b.p, work, block);
        u32 stage = ring.pipe.stage(item);
        ring.pipe.wait_for_room(item++);
        box.load<LoadedKTile>(ring.tiles + stage * LoadedKTile::BYTES, b.maps.k, ring.pipe.full[stage]);
    });
}

DEVICE int first_out_column(const Work &work) {
    return FLAGS & FLAG_TILED_HEAD_DIM ? work.split * HEAD_DIM_V : 0;
}

// The blocks of a cluster each load a share of the head dimension.
DEVICE void load_transposed_values(const Block &b, const Work &work, int block, const char *tile,
                                   Barrier &done) {
    int row = blockIdx.x % CLUSTER * (HEAD_DIM_V / CLUSTER);
    int slot = copied_slot(b.p, work, block);
    if (elect_one()) {
        done.arrive_expecting(VTile::BYTES);
        load_slabs<VTile, ELEMENT_BYTES, CLUSTER>(shared_address(tile) + row * VTile::SLAB_BYTES, b.maps.v,
                                                  {0, work.kv_head, row, slot}, done);
    }
}

DEVICE void produce_values(const Block &b) {
    Control &control = b.shared.control;
    Ring ring = loaded(b.shared, false);
    bool trims = CLUSTER == 1 && KV_DTYPE == DTYPE && (PAGED || b.p.cu_seqlens_k || b.p.cache_seqlens);
    u32 item = 0, trimmed = 0;
    NO_UNROLL
    for (u32 tile = 0;; control.tiles.release(tile++)) {
        const Work &work = control.tiles.wait_for(tile);
        if (!work.valid)
            return;
        control.tiles.for_each_block(tile, work.blocks.all.end, work.blocks.all.begin, [&](int block) {
            KeyBox box(b.p, work, block);
            box.corner.element = first_out_column(work);
            char *values = ring.tiles + ring.pipe.stage(item) * LoadedVTile::BYTES;
            Barrier &full = ring.pipe.full[ring.pipe.stage(item)];
            ring.pipe.wait_for_room(item++);
            int keys = work.keys.length - block * TILE_K;
            if (FP8) {
                load_transposed_values(b, work, block, values, full);
            } else if (keys >= TILE_K || !trims) {
                box.load<LoadedVTile>(values, b.maps.v, full);
            } else {
                box.load<VTile>(values, b.maps.v, control.last_values);
                control.last_values.wait(trimmed++ % 2);
                zero_rows_from<VTile>(values, keys);
                if (elect_one())
                    full.arrive();
            }
        });
    }
}

DEVICE BoxCorner query_corner(const Block &b, const Work &work, int tile_row) {
    return {0, work.first_head, work.queries.start + work.row(b.order, tile_row).token, work.queries.slot};
}

// A buffer that is still in use leaves little time for the load, so its rows are drawn into L2 meanwhile.
DEVICE void prefetch_queries(const Block &b, const Work &work) {
    if (lane_index() < CONSUMERS * QTile::SLABS) {
        BoxCorner corner = query_corner(b, work, lane_index() / QTile::SLABS * WARPGROUP_ROWS);
        corner.element = lane_index() % QTile::SLABS * QTile::SLAB_BYTES / ELEMENT_BYTES;
        tma_prefetch(b.maps.q, corner);
    }
    __syncwarp();
}

DEVICE void produce_queries(const Block &b) {
    Control &control = b.shared.control;
    NO_UNROLL
    for (u32 tile = 0;; control.tiles.release(tile++)) {
        const Work &work = control.tiles.wait_for(tile);
        if (!work.valid)
            return;
        if (tile && Q_STAGES == 1 && !KEEP_Q)
            prefetch_queries(b, work);
        NO_UNROLL
        for (int consumer = 0; consumer < (is_lean(b.order) ? 1 : CONSUMERS); consumer++) {
            auto &pipe = control.queries[consumer];
            u32 stage = pipe.stage(tile);
            pipe.wait_for_room(tile);
            if (elect_one()) {
                pipe.full[stage].arrive_expecting(QTile::BYTES);
                load_slabs<QTile, ELEMENT_BYTES>(shared_address(b.shared.q[stage][consumer]), b.maps.q,
                                                 query_corner(b, work, consumer * WARPGROUP_ROWS),
                                                 pipe.full[stage]);
            }
        }
    }
}

// TMA can pack only as many heads as divide a warpgroup's rows.
DEVICE void gather_consumer_queries(const Block &b, const Work &work, u32 tile, int consumer) {
    if (is_lean(b.order) && consumer)
        return;
    auto &pipe = b.shared.control.queries[consumer];
    pipe.wait_for_room(tile);
    gather_queries<QTile, 32>(b.p, b.order, work, shared_address(b.shared.q[pipe.stage(tile)][consumer]),
                              consumer * WARPGROUP_ROWS);
    wait_for_copies<0>();
    fence_async_proxy();
    __syncwarp();
    if (elect_one())
        pipe.full[pipe.stage(tile)].arrive();
}

DEVICE void produce_gathered_queries(const Block &b, int consumer) {
    Control &control = b.shared.control;
    NO_UNROLL
    for (u32 tile = 0;; control.tiles.release(tile++)) {
        const Work &work = control.tiles.wait_for(tile);
        if (!work.valid)
            return;
        gather_consumer_queries(b, work, tile, consumer);
        if (CONSUMERS > QUERY_WARPS && consumer + QUERY_WARPS < CONSUMERS)
            gather_consumer_queries(b, work, tile, consumer + QUERY_WARPS);
    }
}

DEVICE void produce(const Block &b, int warp) {
    if (warp == 0)
        produce_work_and_keys(b);
    else if (warp == 1)
        produce_values(b);
    else if (warp - 2 < QUERY_WARPS)
        GATHER_Q ? produce_gathered_queries(b, warp - 2) : produce_queries(b);
}
