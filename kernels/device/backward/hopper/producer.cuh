// The producer warpgroup. One warp takes tiles and loads their queries, and another loads their keys.
//
// A box that runs past the end of a packed sequence is trimmed: it lands at a barrier of the producer's own,
// which zeroes the other rows before it tells the consumers.
#pragma once

#include "kernels/device/backward/hopper/storage.cuh"
#include "kernels/device/tile/boxes.cuh"

DEVICE BoxCorner box_corner(extent sequence, int row, int head) {
    return {0, head, sequence.start + row, sequence.slot};
}

struct QueryLoader {
    Run run;
    const backward_maps &maps;
    Storage &shared;
    u32 item = 0, trim_parities = 0; // a bit for each stage

    DEVICE void load(const Work &work, Step step, bool last) {
        Control &control = shared.control;
        u32 stage = control.queries.stage(item);
        int rows = work.queries.length - step.block * TILE_Q;
        bool trims = run.p.cu_seqlens_q && rows < TILE_Q;
        control.queries.wait_for_room(item++);
        if (elect_one())
            start(work, step, last, stage,
                  trims ? control.queries_to_trim[stage] : control.queries.full[stage]);
        if (!trims)
            return;
        control.queries_to_trim[stage].wait(trim_parities >> stage & 1);
        trim_parities ^= 1 << stage;
        zero_rows_from<QTile>(shared.q[stage], rows);
        zero_rows_from<DoutTile>(shared.dout[stage], rows);
        if (elect_one())
            control.queries.full[stage].arrive();
    }

    DEVICE void start(const Work &work, Step step, bool last, u32 stage, Barrier &done) const {
        BoxCorner corner = box_corner(work.queries, step.block * TILE_Q, step.head(run.p, work));
        shared.control.notes[stage] = {step, step.needs_mask(run.p, work), last};
        done.arrive_expecting(QTile::BYTES + DoutTile::BYTES + TERM_BYTES);
        // In a cluster, each block loads one of the two for both.
        if (block_rank() == 0)
            load_slabs<QTile, 2, CLUSTER>(shared_address(shared.q[stage]), maps.q, corner, done);
        if (block_rank() == CLUSTER - 1)
            load_slabs<DoutTile, 2, CLUSTER>(shared_address(shared.dout[stage]), maps.dout, corner, done);
        bulk_load(shared_address(shared.terms[stage]),
                  run.g.row_terms + (u64)step.record(run.p, work) * 2 * TILE_Q, TERM_BYTES, done);
    }
};

// The first block of a cluster takes the tiles for both.
DEVICE void publish_work(const Run &run, Control &control, u32 tile) {
    Work &work = control.work[control.works.stage(tile)];
    Barrier &full = control.works.full[control.works.stage(tile)];
    control.works.wait_for_room(tile);
    if (block_rank() == 0)
        take_work(run, work);
    if (lane_index() == 0) {
        if (block_rank() == 0) {
            full.arrive();
            if (CLUSTER > 1) {
                fence_async_proxy();
                copy_to_block(1, shared_address(&work), sizeof work, full);
            }
        } else {
            full.arrive_expecting(sizeof work);
        }
    }
    __syncwarp();
}

DEVICE void produce_work_and_queries(const Run &run, const backward_maps &maps, Storage &shared) {
    Control &control = shared.control;
    QueryLoader loader = {run, maps, shared};
    u32 tile = 0;
    publish_work(run, control, tile);
    control.for_each_work([&](const Work &work) {
        NO_UNROLL
        for (Step step = Step::first(run.p, work), next; step.is_in(work); step = next) {
            next = step.next(run.p, work);
            loader.load(work, step, !next.is_in(work));
        }
        publish_work(run, control, ++tile);
    });
}

// A buffer that is still in use leaves little time for the load, so its rows are drawn into L2 meanwhile.
template <class Tile> DEVICE void prefetch_box(const tensor_map &map, BoxCorner corner) {
    corner.element = lane_index() * Tile::SLAB_BYTES / 2;
    if (lane_index() < Tile::SLABS)
        tma_prefetch(map, corner);
    __syncwarp();
}

struct KeyLoader {
    const attention_params &p;
    const backward_maps &maps;
    Storage &shared;
    u32 item = 0, trimmed = 0;

    DEVICE void load(const Work &work) {
        int first = work.key_block * TILE_K + block_rank() * BLOCK_KEYS;
        int rows = p.cu_seqlens_k ? max(work.keys.length - first, 0) : BLOCK_KEYS;
        BoxCorner corner = box_corner(work.keys, first, work.input_head);
        prefetch_box<KTile>(maps.k, corner);
        prefetch_box<VTile>(maps.v, corner);
        // K comes first, unless the last dq has yet to read it.
        if (WIDE)
            load_when_free<KTile>(shared.control.keys, shared.k, maps.k, corner, rows);
        load_when_free<VTile>(shared.control.values, shared.v, maps.v, corner, rows);
        if (!WIDE)
            load_when_free<KTile>(shared.control.keys, shared.k, maps.k, corner, rows);
        item++;
    }

    template <class Tile>
    DEVICE void load_when_free(Pipe<1> &pipe, char *tile, const tensor_map &map, BoxCorner corner, int rows) {
        Barrier &done = rows < BLOCK_KEYS ? shared.control.keys_to_trim : pipe.full[0];
        pipe.wait_for_room(item);
        if (elect_one()) {
            done.arrive_expecting(Tile::BYTES);
            load_slabs<Tile, 2>(shared_address(tile), map, corner, done);
        }
        if (rows >= BLOCK_KEYS)
            return;
        done.wait(trimmed++ % 2);
        zero_rows_from<Tile>(tile, rows);
        if (elect_one())
            pipe.full[0].arrive();
    }
};

DEVICE void produce_keys(const attention_params &p, const backward_maps &maps, Storage &shared) {
    KeyLoader loader = {p, maps, shared};
    shared.control.for_each_work([&](const Work &work) {
        if (work.is_seen())
            loader.load(work);
    });
}
