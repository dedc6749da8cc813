// The warpgroup that turns each block into weights. It keeps most columns of the queries in registers, which
// leaves shared memory to the cache, and spares most of what the tensor cores read from it.
#pragma once

#include "kernels/device/forward/latent/storage.cuh"

struct Scorer {
    const Block &b;
    Control &control;
    int warp;
    Pipe<STAGES>::Place place = {0, 0};
    bool held = false; // whether the previous block has yet to be handed over

    u32 q[HELD_COLUMNS / 4];
    float scores[TILE_K / 2];
    Softmax<RESCALE_SLACK> softmax;

    DEVICE Scorer(const Block &block, int index) : b(block), control(block.shared.control), warp(index) {}

    DEVICE void run() {
        NO_UNROLL
        for (u32 tile = 0;; control.tiles.release(tile++)) {
            const Work &work = control.tiles.wait_for(tile);
            if (!warp_uniform(work.valid))
                return;
            load_queries(work);
            attend_tile(work);
        }
    }

  private:
    static DEVICE void sync() {
        named_sync(1, WARPGROUP_THREADS);
    }

    DEVICE void load_queries(const Work &work) {
        sync(); // every warp has done with the previous ones
        gather_queries<TailTile, WARPGROUP_THREADS>(b.p, b.order, work, shared_address(b.shared.query_tail),
                                                    0, 2 * HELD_COLUMNS);
        const char *rows[2];
        UNROLL
        for (int half = 0; half < 2; half++) {
            QueryRow row = work.row(b.order, 16 * warp + lane_row(half));
            const char *bytes =
                tensor_row(&b.p.q, 2, work.queries.slot, work.queries.start + row.token, row.head);
            rows[half] = work.holds(row) ? bytes : nullptr;
        }
        load_fragment(rows, q);
        wait_for_copies<0>();
        fence_async_proxy();
        sync();
    }

    DEVICE void start_scores() {
        constexpr int HEAD_STEPS = HELD_COLUMNS / 16;
        auto keys = MatrixDescriptor<CacheTile>(shared_address(b.shared.cache)).nth(place.stage);
        MatrixDescriptor<TailTile> tail(shared_address(b.shared.query_tail));
        wgmma_fence();
        UNROLL
        for (int step = 0; step < HEAD_STEPS; step++)
            wgmma_registers<DTYPE, false>(scores, &q[4 * step], keys.plain(step), step > 0);
        UNROLL
        for (int step = HEAD_STEPS; step < HEAD_DIM / 16; step++)
            wgmma<DTYPE, false, false>(scores, tail.plain(step - HEAD_STEPS), keys.plain(step), true);
        wgmma_commit();
    }

    // The cache's rows past a sequence's end may hold NaN.
    DEVICE void mask(const Work &work, int block) {
        score_rule(b.p, b.order, work, 16 * warp, b.p.scale).mask(b.p, scores, block * TILE_K);
        int keys = warp_uniform(work.keys.length) - block * TILE_K;
        if (keys < TILE_K) {
            sync();
            zero_rows_from<QuarterTile>(b.shared.cache[place.stage] + warp * QuarterTile::BYTES, keys);
        }
    }

    DEVICE void store_weights(const float (&exact)[TILE_K / 2], float2 factors) const {
        u32 weights[TILE_K / 4];
        pack_fragment<DTYPE>(weights, exact);
        u32 rows = shared_address(b.shared.weights[place.stage]) + 16 * warp * WeightTile::SLAB_BYTES;
        UNROLL
        for (int step = 0; step < TILE_K / 16; step++)
            store_matrices(WeightTile::square_down(rows, 0, step), &weights[4 * step]);
        b.shared.factors[place.stage].before[RowFactors::pair()] = factors;
    }

    // No other warp hides this one's latencies, so the usual way has no step that waits for another's result.
    DEVICE void weigh() {
        float exact[TILE_K / 2], sums[2];
        softmax.weigh<0>(exact, sums, scores);
        store_weights(exact, {1, 1});
        if (softmax.accept(sums))
            return;
        softmax.move_reference(scores);
        softmax.exponentiate(scores);
        store_weights(scores, {softmax.correction[0], softmax.correction[1]});
    }

    DEVICE void hand_over(u32 stage) {
        fence_async_proxy();
        __syncwarp();
        if (lane_index() == 0)
            control.weighed[stage].arrive();
    }

    // If the next block is there, its scores go to the tensor cores first, so that the summers' products run
    // during its softmax. Only at an EDGE may a block be masked or the tile's last, since branches cost time
    // too.
    template <bool EDGE> DEVICE void attend(const Work &work, int block, bool last) {
        if (!held)
            control.blocks.wait_for_item(place);
        start_scores();
        if (held)
            hand_over(place.stage ? place.stage - 1 : STAGES - 1);
        Pipe<STAGES>::Place next = place;
        next.advance();
        held = __all_sync(ALL_LANES, control.blocks.has_item(next)) && !last;
        wgmma_wait<0>();
        pin(scores);
        if (BENDS || ALIBI)
            score_rule(b.p, b.order, work, 16 * warp, b.p.scale).bias(b.p, scores, block * TILE_K);
        if (EDGE)
            mask(work, block);
        weigh();
        if (last) {
            RowTotals totals = finish_rows(b.p, b.order, work, 16 * warp, softmax);
            b.shared.factors[place.stage].after[RowFactors::pair()] = {totals.factor[0], totals.factor[1]};
        }
        if (!held)
            hand_over(place.stage);
        place = next;
    }

    DEVICE void attend_tile(const Work &work) {
        softmax.reset(LogitRule(b.p, b.p.scale).unit() * LOG2_E);
        int first = warp_uniform(work.blocks.all.begin);
        range plain = {max(warp_uniform(work.blocks.unmasked.begin), first + 1),
                       warp_uniform(work.blocks.unmasked.end)};
        NO_UNROLL
        for (int block = warp_uniform(work.blocks.all.end) - 1; block >= first; block--) {
            NO_UNROLL
            for (; block >= plain.begin && block < plain.end; block--)
                attend<false>(work, block, false);
            attend<true>(work, block, block == first);
        }
    }
};
