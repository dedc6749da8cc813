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

    DEVICE void run_tile(const Work &next) {
        clear(dk);
        clear(dv);
        bool seen = open(next);
        if (seen) {
            control.keys.wait_for_item(tile);
            control.values.wait_for_item(tile);
            run_step<true>();
            NO_UNROLL
            while (next_step())
                run_step<false>();
            control.values.release(tile);
        }
        store_dv(run, next, tile_row(), dv);
        if (seen)
            run_last_dq();
        store_dk(run, next, tile_row(), dk);
        finish_adding();
    }

    DEVICE void take_turn() const {
        if (PING_PONG)
            named_sync(1 + warp / 4, 2 * WARPGROUP_THREADS);
    }

    DEVICE void pass_turn() const {
        if (PING_PONG)
            named_arrive(2 - warp / 4, 2 * WARPGROUP_THREADS);
    }

  private:
    DEVICE int dq_dim() const {
        return warp / 4 * (HEAD_DIM - WARPGROUP_ROWS);
    }
    DEVICE int dq_part() const {
        return warp / 4 % DQ_PARTS;
    }

    DEVICE void send_dq(float (&dq)[DQ_QUERIES / 2]) {
        pin(dq);
        begin_adding();
        // At head size 96, both warpgroups have computed dimensions 32 to 63.
        if (HEAD_DIM != 96 || warp / 2 != 2)
            add_dq(dq, dq_dim(), dq_part());
    }

    template <bool FIRST> DEVICE void run_step() {
        float scores[TILE_Q / 2], dp[TILE_Q / 2], dq[DQ_QUERIES / 2];
        u32 weights[TILE_Q / 4], ds[TILE_Q / 4];
        control.queries.wait_for_item(item);
        take_turn();
        wgmma_fence();
        start_scores(scores);
        start_dp(dp);
        pass_turn();

        wgmma_wait<1>();
        pin(scores);
        fragment().weigh(scores, weights, needs_mask(blocks.unmasked, step));
        pin(scores);
        // Whoever has finished the previous dS has also finished reading the one whose buffer this takes.
        if (!FIRST)
            wait_for_previous_ds();
        wgmma_wait<0>();
        pin(dp);
        fragment().differentiate(scores, dp, ds);
        fragment().finish_weights(scores, weights);
        share_ds(ds);
        pin(dv), pin(dk), pin(weights), pin(ds);

        take_turn();
        wgmma_fence();
        if (!FIRST)
            start_dq(dq, dq_dim(), dq_part());
        start_sum<DoutTile>(dv, weights, shared.dout[stage()]);
        start_sum<QTile>(dk, ds, shared.q[stage()]);
        pass_turn();

        wgmma_wait<2>();
        arrive(control.ds_ready);
        if (!FIRST)
            send_dq(dq);
        wgmma_wait<0>();
        pin(dv), pin(dk), pin(weights), pin(ds);
        control.queries.release(item);
    }

    DEVICE void run_last_dq() {
        float dq[DQ_QUERIES / 2];
        wait_for_previous_ds();
        wgmma_fence();
        start_dq(dq, dq_dim(), dq_part());
        wgmma_wait<0>();
        control.keys.release(tile++);
        send_dq(dq);
    }
};

DEVICE void consume(const Run &run, Storage &shared, int warp) {
    NarrowConsumer consumer(run, shared, warp);
    if (warp >= 4)
        consumer.pass_turn();
    shared.control.for_each_work([&](const Work &work) { consumer.run_tile(work); });
    consumer.wait_for_staging();
}
#endif
