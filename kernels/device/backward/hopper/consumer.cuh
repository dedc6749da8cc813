// What the consumer warps do at any head size: the products that begin and end a step.
//
// dq needs the dS of all the tile's keys, so it runs one step late, and no warpgroup waits for another's.
#pragma once

#include "kernels/device/backward/hopper/storage.cuh"
#include "kernels/device/backward/scores.cuh"

using Scores = ScoreFragment<TILE_Q / 2>;

struct Consumer {
    Run run;
    Storage &shared;
    Control &control;
    int warp;
    u32 tile = 0, item = 0; // counts of tiles that some query sees, and of steps

    const Work *work;
    bool masked, last; // of this step

    DEVICE Consumer(const Run &of, Storage &storage, int index)
        : run(of), shared(storage), control(storage.control), warp(index) {}

    DEVICE void open_step() {
        control.queries.wait_for_item(item);
        masked = control.notes[stage()].masked;
        last = control.notes[stage()].last;
    }

    DEVICE void close_step() {
        control.queries.release<CLUSTER>(item);
        item = warp_uniform(item + 1); // or the compiler builds every descriptor in ordinary registers
    }

    DEVICE int tile_row() const {
        return block_rank() * BLOCK_KEYS + 16 * warp % BLOCK_KEYS;
    }
    DEVICE u32 stage() const {
        return control.queries.stage(item);
    }
    DEVICE Scores fragment() const {
        return {run.p, *work, control.notes[stage()].step, tile_row(), 0, shared.terms[stage()]};
    }
    DEVICE void arrive(Barrier &barrier) const {
        __syncwarp();
        if (lane_index() == 0)
            barrier.arrive();
    }

    // The address, as if it changed in every step; item * (item + 1) is even. Otherwise the compiler builds
    // all descriptors of K and V ahead of the loop, and keeps them in registers that it cannot spare.
    DEVICE u32 unhoisted(const char *keys) const {
        return shared_address(keys) + item * (item + 1) % 2 * 16;
    }

    // k q^T, or v dout^T, for this warpgroup's keys.
    template <class KeyTile, class QueryTile>
    DEVICE void start_rows(float (&product)[TILE_Q / 2], char *keys, char *queries) const {
        MatrixDescriptor<KeyTile> a(unhoisted(keys) +
                                    warp / 4 * WARPGROUP_ROWS % BLOCK_KEYS * KeyTile::SLAB_BYTES);
        MatrixDescriptor<QueryTile> b(shared_address(queries));
        UNROLL
        for (int depth = 0; depth < KeyTile::BYTES / BLOCK_KEYS / 32; depth++)
            wgmma<DTYPE, false, false>(product, a.plain(depth), b.plain(depth), depth > 0);
        wgmma_commit();
    }

    DEVICE void start_scores(float (&scores)[TILE_Q / 2]) const {
        start_rows<KTile, QTile>(scores, shared.k, shared.q[stage()]);
    }

    DEVICE void start_dp(float (&dp)[TILE_Q / 2]) const {
        start_rows<VTile, DoutTile>(dp, shared.v, shared.dout[stage()]);
    }

    // dv += P^T dout, or dk += dS^T q.
    template <class QueryTile, int N>
    static DEVICE void start_sum(float (&sum)[N], const u32 (&scores)[TILE_Q / 4], char *queries) {
        MatrixDescriptor<QueryTile> b(shared_address(queries));
        UNROLL
        for (int depth = 0; depth < TILE_Q / 16; depth++)
            wgmma_registers<DTYPE, true>(sum, &scores[4 * depth], b.transposed(depth), true);
        wgmma_commit();
    }

    DEVICE u32 own_ds_rows() const {
        return shared_address(shared.ds[item % 2]) + tile_row() * DsTile::SLAB_BYTES;
    }

    // A fence must follow before the arrival.
    DEVICE void share_ds(const u32 (&ds)[TILE_Q / 4]) const {
        u32 rows = own_ds_rows();
        UNROLL
        for (int query = 0; query < TILE_Q; query += 16)
            store_matrices(DsTile::square_down(rows, 0, query % DQ_QUERIES / 16) +
                               query / DQ_QUERIES * DsTile::BYTES,
                           &ds[query / 4]);
    }

    DEVICE void wait_for_previous_ds() const {
        control.ds.wait_for_item(item - 1);
    }
};
