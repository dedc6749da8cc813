// The producer warpgroup. One warp each schedules and loads K, loads V, and loads Q, so that none waits
// behind another's full buffer. Keys are visited from the last block down.
#pragma once

#include "kernels/device/forward/hopper/storage.cuh"
#include "kernels/device/tile/boxes.cuh"

// A block of keys is loaded as boxes of BOX_ROWS: one for each lane from pages, else one for each block of
// the cluster. A slot of -1 is outside the tensor, and loads zeros.
struct Box {
    BoxCorner corner;
    int index;

    DEVICE Box(const attention_params &p, const Work &work, int block)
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
        if (PAGED ? index < TILE_K / BOX_ROWS : elect_one())
            load_slabs<Tile, ELEMENT_BYTES, CLUSTER>(to, map, corner, done);
    }
};

DEVICE Descales descales_of(const attention_params &p, const Work &work) {
    return {head_value(&p.q_descale, work.batch, work.kv_head, 1),
            head_value(&p.k_descale, work.batch, work.kv_head, 1),
            head_value(&p.v_descale, work.batch, work.kv_head, 1)};
}

// A tile that sees no key still takes one block, wholly masked, which spares the consumers a special case.
DEVICE void publish_next_work(Control &control, Scheduler &scheduler, u32 tile) {
    Work work = next_work(scheduler);
    work.blocks.all.end = max(work.blocks.all.end, 1);
    control.works.wait_for_room(tile);
    if (elect_one()) {
        u32 stage = control.works.stage(tile);
        control.work[stage] = work;
        if (FP8 && work.valid)
            control.descales[stage] = descales_of(scheduler.p, work);
        control.works.full[stage].arrive();
    }
    __syncwarp();
}

DEVICE void produce_work_and_keys(const Block &b) {
    Control &control = b.shared.control;
    Scheduler scheduler(b.p, b.order, control.scheduler);
    u32 item = 0;
    auto load_keys = [&](const Work &work, int block) {
        Box box(b.p, work, block);
        u32 stage = control.keys.stage(item);
        control.keys.wait_for_room(item++);
        box.load<KTile>(b.shared.k[stage], b.maps.k, control.keys.full[stage]);
    };
    // The next tile is taken LOOKAHEAD blocks before this one ends: late, which balances the load best,
    // yet early enough to hide the latency of its first loads.
    constexpr int LOOKAHEAD = 2;
    int block = -1;
    NO_UNROLL
    for (u32 tile = 0;; tile++) {
        publish_next_work(control, scheduler, tile);
        const Work &previous = control.work[control.works.stage(tile - 1)];
        NO_UNROLL
        for (; tile && block >= previous.blocks.all.begin; block--)
            load_keys(previous, block);
        const Work &work = control.work[control.works.stage(tile)];
        if (!work.valid)
            return;
        block = work.blocks.all.end - 1;
        NO_UNROLL
        do
            load_keys(work, block--);
        while (block >= work.blocks.all.begin + LOOKAHEAD);
    }
}

// The blocks of a cluster each load a share of the head dimension.
DEVICE void load_transposed_values(const Block &b, const Work &work, int block, const char *tile,
                                   Barrier &done) {
    int row = blockIdx.x % CLUSTER * (HEAD_DIM_V / CLUSTER);
    int slot = work.keys.length ? first_value_block(&b.p, work.keys, work.batch, TILE_K) + block : -1;
    if (elect_one()) {
        done.arrive_expecting(VTile::BYTES);
        load_slabs<VTile, ELEMENT_BYTES, CLUSTER>(shared_address(tile) + row * VTile::SLAB_BYTES, b.maps.v,
                                                  {0, work.kv_head, row, slot}, done);
    }
}

DEVICE void produce_values(const Block &b) {
    Control &control = b.shared.control;
    bool lengths_on_device = CLUSTER == 1 && (PAGED || b.p.cu_seqlens_k || b.p.cache_seqlens);
    u32 item = 0, trimmed = 0;
    NO_UNROLL
    for (u32 tile = 0;; control.release_work(tile++)) {
        const Work &work = control.wait_for_work(tile);
        if (!work.valid)
            return;
        NO_UNROLL
        for (int block = work.blocks.all.end - 1; block >= work.blocks.all.begin; block--) {
            Box box(b.p, work, block);
            u32 stage = control.values.stage(item);
            Barrier &full = control.values.full[stage];
            control.values.wait_for_room(item++);
            int keys = work.keys.length - block * TILE_K;
            if (FP8) {
                load_transposed_values(b, work, block, b.shared.v[stage], full);
            } else if (keys >= TILE_K || !lengths_on_device) {
                box.load<VTile>(b.shared.v[stage], b.maps.v, full);
            } else {
                box.load<VTile>(b.shared.v[stage], b.maps.v, control.last_values);
                control.last_values.wait(trimmed++ % 2);
                zero_rows_from<VTile>(b.shared.v[stage], keys);
                if (elect_one())
                    full.arrive();
            }
        }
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
    for (u32 tile = 0;; control.release_work(tile++)) {
        const Work &work = control.wait_for_work(tile);
        if (!work.valid)
            return;
        if (tile && Q_STAGES == 1 && !KEEP_Q)
            prefetch_queries(b, work);
        NO_UNROLL
        for (int consumer = 0; consumer < CONSUMERS; consumer++) {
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

DEVICE void produce(const Block &b, int warp) {
    if (warp == 0)
        produce_work_and_keys(b);
    else if (warp == 1)
        produce_values(b);
    else if (warp == 2)
        produce_queries(b);
}
