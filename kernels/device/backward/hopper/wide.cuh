// The consumers for head sizes over 128, where a warpgroup has room for only one of dk and dv. Both work on
// the same 64 keys: the first computes S and holds dv, and hands the factors of dS to the second, which
// computes dP and holds dk.
//
// A dq for every 64 keys would be more than the L2 cache can add up. So two blocks form a cluster and
// exchange their dS, and each of the four warpgroups computes 64 dimensions of dq for all 128 keys.
#pragma once

#include "kernels/device/backward/dq_sums.cuh"
#include "kernels/device/backward/hopper/consumer.cuh"

#if WIDE
template <bool HOLDS_DK> struct WideConsumer : Consumer {
    using Consumer::Consumer;
    float sum[(HOLDS_DK ? HEAD_DIM : HEAD_DIM_V) / 2];
    u32 keys[TILE_K / 4]; // k^T for this warp's dimensions of dq
    Step previous;

    DEVICE void run_tiles() {
        control.for_each_work([&](const Work &next) {
            clear(sum);
            work = &next;
            bool seen = warp_uniform(next.is_seen());
            if (seen)
                run_steps();
            if constexpr (HOLDS_DK)
                store_dk(run, next, tile_row(), sum);
            else
                store_dv(run, next, tile_row(), sum);
            if (seen)
                run_last_dq();
        });
    }

  private:
    static constexpr int WARP_DS_BYTES = 16 * 2 * TILE_Q;
    static_assert(DsTile::SLABS == 1, "a warp's rows of dS lie together");

    DEVICE int dq_dim() const {
        return 16 * (block_rank() * CONSUMER_WARPS + warp);
    }
    DEVICE Pipe<1> &own_input() const {
        return HOLDS_DK ? control.values : control.keys;
    }

    // Straight from global memory: half of the keys are in the other block.
    DEVICE void load_keys() {
        int first = work->key_block * TILE_K + lane_row(0), count = work->keys.length - first;
        const char *row =
            tensor_row(&run.p.k, 2, work->keys.slot, work->keys.start + first, work->input_head);
        const auto *pair = (const u32 *)row + (dq_dim() + lane_column()) / 2;
        UNROLL
        for (int key = 0; key < TILE_K; key += 8, pair += 4 * run.p.k.row_stride) {
            UNROLL
            for (int half = 0; half < 2; half++)
                keys[key / 4 + half] =
                    key < count && dq_dim() + 8 * half < run.p.head_dim ? pair[4 * half] : 0;
        }
    }

    DEVICE void run_steps() {
        load_keys();
        own_input().wait_for_item(tile);
        run_step<true>();
        UNROLL
        for (u32 &pair : keys)
            pair = transpose_matrix(pair);
        pin(keys);
        NO_UNROLL
        while (!warp_uniform(last))
            run_step<false>();
        tile++;
    }

    // The factors wait where the dS that they become will lie.
    DEVICE u32 factors_address(int i) const {
        return own_ds_rows() + 128 * i + 16 * lane_index();
    }

    DEVICE void weigh(float (&scores)[TILE_Q / 2], u32 (&weights)[TILE_Q / 4]) const {
        u32 factors[TILE_Q / 4];
        control.ds.wait_for_room(item);
        fragment().weigh(scores, weights, masked);
        fragment().finish_weights(scores, weights);
        pack_fragment<DTYPE>(factors, scores);
        UNROLL
        for (int i = 0; i < TILE_Q / 4; i += 4)
            store_shared(factors_address(i), {factors[i], factors[i + 1], factors[i + 2], factors[i + 3]});
        arrive(control.factors_ready[item % 2]);
    }

    DEVICE void differentiate(float (&dp)[TILE_Q / 2], u32 (&ds)[TILE_Q / 4]) const {
        float factors[TILE_Q / 2];
        control.factors_ready[item % 2].wait(control.ds.parity(item));
        UNROLL
        for (int i = 0; i < TILE_Q / 4; i += 4) {
            uint4 bytes = load_shared(factors_address(i));
            u32 pairs[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
            UNROLL
            for (int k = 0; k < 4; k++) {
                float2 pair = unpack_pair<DTYPE>(pairs[k]);
                factors[2 * (i + k)] = pair.x, factors[2 * (i + k) + 1] = pair.y;
            }
        }
        fragment().differentiate(factors, dp, ds);
        __syncwarp();
        share_ds(ds);
    }

    // Each warp expects as many bytes from the other block as it sends there.
    DEVICE void exchange_ds() const {
        Barrier &full = control.ds.full[item % 2];
        fence_async_proxy();
        __syncwarp();
        if (elect_one()) {
            full.arrive_expecting(WARP_DS_BYTES);
            copy_to_block(block_rank() ^ 1, own_ds_rows(), WARP_DS_BYTES, full);
        }
        __syncwarp();
    }

    // dq^T = k^T dS^T of the previous step.
    DEVICE void start_dq(float (&dq)[TILE_Q / 2]) const {
        MatrixDescriptor<DsTile> b(shared_address(shared.ds[(item - 1) % 2]));
        UNROLL
        for (int depth = 0; depth < TILE_K / 16; depth++)
            wgmma_registers<DTYPE, true>(dq, &keys[4 * depth], b.transposed(depth), depth > 0);
        wgmma_commit();
    }

    template <int PENDING> DEVICE void finish_dq(float (&dq)[TILE_Q / 2]) {
        u32 record = previous.record(run.p, *work);
        if (DETERMINISTIC)
            await_turns(run.g, record, CLUSTER * CONSUMER_WARPS * turn_at(run.p, *work, previous));
        wgmma_wait<PENDING>();
        pin(dq);
        control.ds.release<CLUSTER>(item - 1);
        if (HEAD_DIM == 256 || dq_dim() < HEAD_DIM)
            add_to_sums(dq_fragment(run.g, record, dq_dim(), 0), dq);
    }

    DEVICE void end_dq_turn() const {
        if (DETERMINISTIC)
            end_turn(run.g, previous.record(run.p, *work));
    }

    template <bool FIRST> DEVICE void run_step() {
        float product[TILE_Q / 2], dq[TILE_Q / 2];
        u32 packed[TILE_Q / 4];
        open_step();
        wgmma_fence();
        HOLDS_DK ? start_dp(product) : start_scores(product);
        wgmma_wait<0>();
        pin(product);
        if (last)
            own_input().release(tile);
        HOLDS_DK ? differentiate(product, packed) : weigh(product, packed);
        pin(sum), pin(packed);

        if (!FIRST)
            wait_for_previous_ds();
        wgmma_fence();
        if (!FIRST)
            start_dq(dq);
        if constexpr (HOLDS_DK) {
            start_sum<QTile>(sum, packed, shared.q[stage()]);
            exchange_ds();
        } else {
            start_sum<DoutTile>(sum, packed, shared.dout[stage()]);
        }
        if (!FIRST)
            finish_dq<1>(dq);
        Step done = control.notes[stage()].step;
        wgmma_wait<0>();
        pin(sum), pin(packed);
        close_step();
        if (!FIRST)
            end_dq_turn();
        previous = done;
    }

    DEVICE void run_last_dq() {
        float dq[TILE_Q / 2];
        wait_for_previous_ds();
        wgmma_fence();
        start_dq(dq);
        finish_dq<0>(dq);
        end_dq_turn();
    }
};

DEVICE void consume(const Run &run, Storage &shared, int warp) {
    if (warp < 4)
        WideConsumer<false>(run, shared, warp).run_tiles();
    else
        WideConsumer<true>(run, shared, warp).run_tiles();
}
#endif
