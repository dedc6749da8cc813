// What the consumer warps do at any head size: the five products of a step, and sending dq on its way.
//
// dq needs the dS of all the tile's keys, so it runs one step late, and no warpgroup waits for another's.
#pragma once

#include "kernels/device/backward/dq_sums.cuh"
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
    query_blocks blocks;
    Step step, previous;
    u32 open_record = NO_RECORD; // where this warp's turn has not ended yet

    static constexpr u32 NO_RECORD = ~0U;

    DEVICE Consumer(const Run &of, Storage &storage, int index)
        : run(of), shared(storage), control(storage.control), warp(index) {}

    // Returns whether the tile has any steps.
    DEVICE bool open(const Work &next) {
        work = &next;
        blocks.all = {warp_uniform(next.blocks.all.begin), warp_uniform(next.blocks.all.end)};
        blocks.unmasked = {warp_uniform(next.blocks.unmasked.begin), warp_uniform(next.blocks.unmasked.end)};
        step = {blocks.all.end - 1, 0};
        return blocks.all.begin < blocks.all.end;
    }

    // Returns whether there is another.
    DEVICE bool next_step() {
        previous = step;
        step = step.next(run.p);
        item = warp_uniform(item + 1); // or the compiler builds every descriptor in ordinary registers
        return step.block >= blocks.all.begin;
    }

    DEVICE int tile_row() const {
        return 16 * warp % TILE_K;
    }
    DEVICE u32 stage() const {
        return control.queries.stage(item);
    }
    DEVICE Scores fragment() const {
        return {run.p, *work, step, tile_row(), 0, shared.terms[stage()]};
    }
    DEVICE void arrive(Barrier &barrier) const {
        __syncwarp();
        if (lane_index() == 0)
            barrier.arrive();
    }

    // k q^T, or v dout^T, for this warpgroup's keys.
    template <class KeyTile, class QueryTile>
    DEVICE void start_rows(float (&product)[TILE_Q / 2], char *keys, char *queries) const {
        MatrixDescriptor<KeyTile> a(shared_address(keys) +
                                    warp / 4 * WARPGROUP_ROWS % TILE_K * KeyTile::SLAB_BYTES);
        MatrixDescriptor<QueryTile> b(shared_address(queries));
        UNROLL
        for (int depth = 0; depth < KeyTile::BYTES / TILE_K / 32; depth++)
            wgmma<DTYPE, false, false>(product, a.plain(depth), b.plain(depth), depth > 0);
        wgmma_commit();
    }

    DEVICE void start_scores(float (&scores)[TILE_Q / 2]) const {
        start_rows<KTile, QTile>(scores, shared.k[tile % KV_STAGES], shared.q[stage()]);
    }

    DEVICE void start_dp(float (&dp)[TILE_Q / 2]) const {
        start_rows<VTile, DoutTile>(dp, shared.v[tile % KV_STAGES], shared.dout[stage()]);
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

    DEVICE void share_ds(const u32 (&ds)[TILE_Q / 4]) const {
        u32 rows = shared_address(shared.ds[item % 2]) + tile_row() * DsTile::SLAB_BYTES;
        UNROLL
        for (int query = 0; query < TILE_Q; query += 16)
            store_matrices(DsTile::square_down(rows, 0, query % DQ_QUERIES / 16) +
                               query / DQ_QUERIES * DsTile::BYTES,
                           &ds[query / 4]);
        fence_async_proxy();
    }

    DEVICE void wait_for_previous_ds() const {
        control.ds_ready.wait((item - 1) % 2);
    }

    // dq^T = k^T dS^T of the previous step, for 64 dimensions and one part of the queries.
    DEVICE void start_dq(float (&dq)[DQ_QUERIES / 2], int first_dim, int part) const {
        MatrixDescriptor<KTile> a(shared_address(shared.k[tile % KV_STAGES]) + 2 * first_dim * TILE_K);
        MatrixDescriptor<DsTile> b(shared_address(shared.ds[(item - 1) % 2][part]));
        UNROLL
        for (int depth = 0; depth < TILE_K / 16; depth++)
            wgmma<DTYPE, true, true>(dq, a.transposed(depth), b.transposed(depth), depth > 0);
        wgmma_commit();
    }

    DEVICE void begin_adding() {
        finish_adding();
        await_turn<CONSUMER_WARPS>(run, *work, previous);
        if (DETERMINISTIC)
            open_record = previous.record(run.p, *work);
    }

    DEVICE void add_dq(const float (&dq)[DQ_QUERIES / 2], int first_dim, int part) const {
        float *sums =
            dq_fragment(run.g, previous.record(run.p, *work), first_dim + warp % 4 * 16, part * DQ_QUERIES);
#if TMA_STORE
        wait_for_staging();
        UNROLL
        for (int i = 0; i < DQ_QUERIES / 2; i += 4)
            ((float4 *)shared.dq[warp])[8 * i + lane_index()] = {dq[i], dq[i + 1], dq[i + 2], dq[i + 3]};
        fence_async_proxy();
        __syncwarp();
        if (elect_one()) {
            bulk_add(sums, shared_address(shared.dq[warp]), sizeof shared.dq[0]);
            commit_stores();
        }
#else
        add_to_sums(sums, dq);
#endif
    }

    // Ends the turn, if one is open. That waits for the additions, so it is best called well after them.
    DEVICE void finish_adding() {
        if (!DETERMINISTIC || open_record == NO_RECORD)
            return;
        if (TMA_STORE && elect_one())
            wait_for_stores();
        end_turn(run.g, open_record);
        open_record = NO_RECORD;
    }

    static DEVICE void wait_for_staging() {
        if (TMA_STORE && elect_one())
            wait_for_store_reads();
        __syncwarp();
    }
};
