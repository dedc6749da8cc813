// The consumers for head sizes over 128. Both warpgroups work on the same 64 keys: the first computes S and
// holds dv, and hands the factors of dS to the second, which computes dP and holds dk.
//
// Each puts 64 dimensions of dq before either of its products, and sends them off while that product runs.
#pragma once

#include "kernels/device/backward/hopper/consumer.cuh"

#if WIDE
static_assert(HEAD_DIM % WARPGROUP_ROWS == 0, "dq comes in whole products");

template <bool HOLDS_DK> struct WideConsumer : Consumer {
    using Consumer::Consumer;
    float sum[(HOLDS_DK ? HEAD_DIM : HEAD_DIM_V) / 2];

    DEVICE void run_tiles() {
        control.for_each_work([&](const Work &next) {
            clear(sum);
            if (open(next))
                run_steps();
            if constexpr (HOLDS_DK)
                store_dk(run, next, tile_row(), sum);
            else
                store_dv(run, next, tile_row(), sum);
            finish_adding();
        });
        wait_for_staging();
    }

  private:
    static constexpr int EARLY_DIM = HOLDS_DK ? 64 : 0, LATE_DIM = EARLY_DIM + 128;

    DEVICE void run_steps() {
        control.keys.wait_for_item(tile);
        if (HOLDS_DK)
            control.values.wait_for_item(tile);
        run_step<true>();
        NO_UNROLL
        while (next_step())
            run_step<false>();
        if (HOLDS_DK)
            control.values.release(tile);
        run_last_dq();
    }

    // Runs one product, behind the dq of these dimensions if there are any.
    template <bool FIRST, int DIM, class Start> DEVICE void run_product(Start start) {
        constexpr bool WITH_DQ = !FIRST && DIM < HEAD_DIM;
        float dq[DQ_QUERIES / 2];
        wgmma_fence();
        if (WITH_DQ)
            start_dq(dq, DIM, 0);
        start();
        if (!FIRST && DIM == EARLY_DIM)
            begin_adding();
        if (WITH_DQ) {
            wgmma_wait<1>();
            pin(dq);
            add_dq(dq, DIM, 0);
        }
        wgmma_wait<0>();
    }

    DEVICE void weigh(float (&scores)[TILE_Q / 2], u32 (&weights)[TILE_Q / 4]) const {
        fragment().weigh(scores, weights, needs_mask(blocks.unmasked, step));
        UNROLL
        for (int i = 0; i < TILE_Q / 2; i += 4)
            shared.factors[i / 4][threadIdx.x % WARPGROUP_THREADS] = {scores[i], scores[i + 1], scores[i + 2],
                                                                      scores[i + 3]};
        arrive(control.factors_ready);
        fragment().finish_weights(scores, weights);
    }

    // Once every warp has reached this step, none reads the dS whose buffer the new one takes.
    DEVICE void differentiate(float (&dp)[TILE_Q / 2], u32 (&ds)[TILE_Q / 4]) const {
        float factors[TILE_Q / 2];
        control.factors_ready.wait(item % 2);
        UNROLL
        for (int i = 0; i < TILE_Q / 2; i += 4) {
            float4 four = shared.factors[i / 4][threadIdx.x % WARPGROUP_THREADS];
            factors[i] = four.x, factors[i + 1] = four.y, factors[i + 2] = four.z, factors[i + 3] = four.w;
        }
        fragment().differentiate(factors, dp, ds);
        share_ds(ds);
        arrive(control.ds_ready);
    }

    template <bool FIRST> DEVICE void run_step() {
        float product[TILE_Q / 2];
        u32 packed[TILE_Q / 4];
        // That dS also shows that the factors have been read.
        if (!FIRST)
            wait_for_previous_ds();
        if (HOLDS_DK)
            arrive(control.factors_ready);
        control.queries.wait_for_item(item);
        run_product<FIRST, EARLY_DIM>([&] { HOLDS_DK ? start_dp(product) : start_scores(product); });
        pin(product);
        HOLDS_DK ? differentiate(product, packed) : weigh(product, packed);
        pin(packed);
        run_product<FIRST, LATE_DIM>([&] {
            if constexpr (HOLDS_DK)
                start_sum<QTile>(sum, packed, shared.q[stage()]);
            else
                start_sum<DoutTile>(sum, packed, shared.dout[stage()]);
        });
        pin(sum), pin(packed);
        control.queries.release(item);
    }

    DEVICE void run_last_dq() {
        float early[DQ_QUERIES / 2], late[DQ_QUERIES / 2];
        wait_for_previous_ds();
        wgmma_fence();
        if (EARLY_DIM < HEAD_DIM)
            start_dq(early, EARLY_DIM, 0);
        if (LATE_DIM < HEAD_DIM)
            start_dq(late, LATE_DIM, 0);
        wgmma_wait<0>();
        control.keys.release(tile++);
        begin_adding();
        if (EARLY_DIM < HEAD_DIM)
            pin(early), add_dq(early, EARLY_DIM, 0);
        if (LATE_DIM < HEAD_DIM)
            pin(late), add_dq(late, LATE_DIM, 0);
    }
};

DEVICE void consume(const Run &run, Storage &shared, int warp) {
    if (warp < 4)
        WideConsumer<false>(run, shared, warp).run_tiles();
    else
        WideConsumer<true>(run, shared, warp).run_tiles();
}
#endif
