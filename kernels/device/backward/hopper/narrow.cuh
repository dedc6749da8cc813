// The consumers for head sizes up to 128. Each warpgroup owns 64 keys, and holds their dk and dv.
//
// A step is two batches of products: S and dP, then dq, dv and dk. The warpgroups take turns at the tensor
// cores batch by batch, so that one's arithmetic hides behind the other's products.
#pragma once

#include "kernels/device/backward/hopper/consumer.cuh"

#if !WIDE
struct NarrowConsumer : Consumer {
    using Consumer::Consumer;
    float dk[HEAD_DIM / 2], dv[HEAD_DIM_V / 2];
    u32 staged = 0; // a count of results

    DEVICE void run_tiles() {
        if (group() == 1)
            pass_turn();
        control.for_each_work([&](const Work &next) {
            clear(dk);
            clear(dv);
            work = &next;
            if (warp_uniform(next.is_seen()))
                run_steps();
            stage_rows<DvTile>(dv, dv_factor(run.p));
            stage_rows<DkTile>(dk, run.p.scale);
        });
    }

  private:
    DEVICE int group() const {
        return warp / 4;
    }

    DEVICE void take_turn() const {
        if (PING_PONG)
            named_sync(1 + group(), 2 * WARPGROUP_THREADS);
    }

    DEVICE void pass_turn() const {
        if (PING_PONG)
            named_arrive(2 - group(), 2 * WARPGROUP_THREADS);
    }

    DEVICE u32 claim_staging() const {
        control.results[group()].wait_for_room(staged);
        return shared_address(shared.staging[staged % TMA_STORE][group()]);
    }

    DEVICE void hand_to_writer() {
        fence_async_proxy();
        arrive(control.results[group()].full[staged++ % TMA_STORE]);
    }

    DEVICE void stage_dq(float (&dq)[DQ_QUERIES / 2]) {
        pin(dq);
        u32 to = claim_staging() + warp % 4 * 16 * DQ_DIM_BYTES + 16 * lane_index();
        UNROLL
        for (int i = 0; i < DQ_QUERIES / 2; i += 4)
            store_floats(to + 128 * i, &dq[i]);
        hand_to_writer();
    }

    template <class Tile, int N> DEVICE void stage_rows(float (&sum)[N], float factor) {
        u32 packed[N / 2];
        scale_rows(sum, {factor, factor});
        pack_fragment<DTYPE>(packed, sum);
        u32 rows = claim_staging() + warp % 4 * 16 * Tile::SLAB_BYTES;
        UNROLL
        for (int square = 0; square < N / 8; square++)
            store_matrices(Tile::square_down(rows, 0, square), &packed[4 * square]);
        hand_to_writer();
    }

    // dq^T = k^T dS^T of the previous step, for this warpgroup's dimensions or queries.
    DEVICE void start_dq(float (&dq)[DQ_QUERIES / 2]) const {
        int first_dim = group() * (HEAD_DIM - WARPGROUP_ROWS);
        MatrixDescriptor<KTile> a(unhoisted(shared.k) + 2 * first_dim * TILE_K);
        MatrixDescriptor<DsTile> b(shared_address(shared.ds[(item - 1) % 2][group() % DQ_PARTS]));
        UNROLL
        for (int depth = 0; depth < TILE_K / 16; depth++)
            wgmma<DTYPE, true, true>(dq, a.transposed(depth), b.transposed(depth), depth > 0);
        wgmma_commit();
    }

    DEVICE void run_steps() {
        control.keys.wait_for_item(tile);
        control.values.wait_for_item(tile);
        run_step<true>();
        NO_UNROLL
        while (!warp_uniform(last))
            run_step<false>();

        float dq[DQ_QUERIES / 2];
        wait_for_previous_ds();
        wgmma_fence();
        start_dq(dq);
        wgmma_wait<0>();
        control.keys.release(tile++);
        stage_dq(dq);
    }

    // Runs the first batch, and turns its results into the operands of the second.
    template <bool FIRST> DEVICE void differentiate(u32 (&weights)[TILE_Q / 4], u32 (&ds)[TILE_Q / 4]) {
        float scores[TILE_Q / 2], dp[TILE_Q / 2];
        open_step();
        take_turn();
        wgmma_fence();
        start_scores(scores);
        start_dp(dp);
        pass_turn();

        wgmma_wait<1>();
        pin(scores);
        fragment().weigh(scores, weights, masked);
        pin(scores);
        // Whoever has finished the previous dS has also finished reading the one whose buffer this takes.
        if (!FIRST)
            wait_for_previous_ds();
        wgmma_wait<0>();
        pin(dp);
        if (last)
            control.values.release(tile);
        fragment().differentiate(scores, dp, ds);
        fragment().finish_weights(scores, weights);
    }

    template <bool FIRST> DEVICE void run_step() {
        float dq[DQ_QUERIES / 2];
        u32 weights[TILE_Q / 4], ds[TILE_Q / 4];
        differentiate<FIRST>(weights, ds);
        share_ds(ds);
        pin(dv), pin(dk), pin(weights), pin(ds);

        take_turn();
        wgmma_fence();
        if (!FIRST)
            start_dq(dq);
        start_sum<DoutTile>(dv, weights, shared.dout[stage()]);
        start_sum<QTile>(dk, ds, shared.q[stage()]);
        pass_turn();

        fence_async_proxy();
        wgmma_wait<2>();
        arrive(control.ds.full[item % 2]);
        if (!FIRST)
            stage_dq(dq);
        wgmma_wait<0>();
        pin(dv), pin(dk), pin(weights), pin(ds);
        close_step();
    }
};

DEVICE void consume(const Run &run, Storage &shared, int warp) {
    NarrowConsumer(run, shared, warp).run_tiles();
}
#endif
