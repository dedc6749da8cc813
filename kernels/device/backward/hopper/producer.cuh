// The producer warpgroup. One warp takes tiles and loads their queries, and another loads their keys.
#pragma once

#include "kernels/device/backward/hopper/storage.cuh"

DEVICE BoxCorner box_corner(bool packed, extent sequence, int row, int head) {
    box_place place = place_box(packed, sequence, row);
    return {0, head, place.row, place.slot};
}

template <class Tile>
DEVICE void load_box(char *tile, const tensor_map &map, BoxCorner corner, Barrier &done) {
    UNROLL
    for (int slab = 0; slab < Tile::SLABS; slab++) {
        corner.element = slab * Tile::SLAB_BYTES / 2;
        tma_load(shared_address(tile) + slab * Tile::SLAB_STRIDE, map, corner, done);
    }
}

DEVICE void load_step(const Run &run, const backward_maps &maps, Storage &shared, const Work &work, Step step,
                      u32 stage) {
    Barrier &full = shared.control.queries.full[stage];
    BoxCorner corner =
        box_corner(run.p.cu_seqlens_q, work.queries, step.block * TILE_Q, step.head(run.p, work));
    full.arrive_expecting(QTile::BYTES + DoutTile::BYTES + TERM_BYTES);
    load_box<QTile>(shared.q[stage], maps.q, corner, full);
    load_box<DoutTile>(shared.dout[stage], maps.dout, corner, full);
    bulk_load(shared_address(shared.terms[stage]),
              run.g.row_terms + (u64)step.record(run.p, work) * 2 * TILE_Q, TERM_BYTES, full);
}

DEVICE void produce_work_and_queries(const Run &run, const backward_maps &maps, Storage &shared) {
    Control &control = shared.control;
    u32 item = 0;
    NO_UNROLL
    for (u32 tile = 0;; tile++) {
        Work &work = control.work[control.works.stage(tile)];
        control.works.wait_for_room(tile);
        if (elect_one()) {
            take_work(run, work);
            control.works.full[control.works.stage(tile)].arrive();
        }
        __syncwarp();
        if (!work.valid)
            return;
        NO_UNROLL
        for (Step step = Step::first(work); step.is_in(work); step = step.next(run.p), item++) {
            control.queries.wait_for_room(item);
            if (elect_one())
                load_step(run, maps, shared, work, step, control.queries.stage(item));
        }
    }
}

// A buffer that is still in use leaves little time for the load, so its rows are drawn into L2 meanwhile.
template <class Tile> DEVICE void prefetch_box(const tensor_map &map, BoxCorner corner) {
    corner.element = lane_index() * Tile::SLAB_BYTES / 2;
    if (KV_STAGES == 1 && lane_index() < Tile::SLABS)
        tma_prefetch(map, corner);
    __syncwarp();
}

template <class Tile>
DEVICE void load_when_free(Pipe<KV_STAGES> &pipe, u32 item, char (&tiles)[KV_STAGES][Tile::BYTES],
                           const tensor_map &map, BoxCorner corner) {
    u32 stage = pipe.stage(item);
    pipe.wait_for_room(item);
    if (elect_one()) {
        pipe.full[stage].arrive_expecting(Tile::BYTES);
        load_box<Tile>(tiles[stage], map, corner, pipe.full[stage]);
    }
}

DEVICE void produce_keys(const attention_params &p, const backward_maps &maps, Storage &shared) {
    u32 item = 0;
    shared.control.for_each_work([&](const Work &work) {
        if (!work.is_seen())
            return;
        BoxCorner corner = box_corner(p.cu_seqlens_k, work.keys, work.key_block * TILE_K, work.kv_head);
        prefetch_box<KTile>(maps.k, corner);
        prefetch_box<VTile>(maps.v, corner);
        // V is free first: the last dq still needs K.
        load_when_free<VTile>(shared.control.values, item, shared.v, maps.v, corner);
        load_when_free<KTile>(shared.control.keys, item, shared.k, maps.k, corner);
        item++;
    });
}
