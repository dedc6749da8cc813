// The warpgroup that turns each block into weights. It keeps most columns of the queries in registers, which
// leaves shared memory to the cache, and spares most of what the tensor cores read from it.
#pragma once

#include "kernels/device/forward/latent/storage.cuh"

struct Scorer {
    const Block &b;
    Control &control;
    int warp;
    BlockPlace place;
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

    DEVICE void copy_tail(const char *const (&rows)[2]) const {
        UNROLL
        for (int i = 0; i < TailTile::BYTES / 16 / WARPGROUP_THREADS; i++) {
            int half = i % 2, chunk = i / 2 * 4 + lane_index() % 4;
            copy_async(shared_address(b.shared.query_tail) +
                           TailTile::offset(16 * warp + lane_row(half), chunk),
                       rows[half] + 2 * HELD_COLUMNS + 16 * chunk, rows[half]);
        }
        commit_copies();
    }

    DEVICE void load_queries(const Work &work) {
        const char *rows[2];
        UNROLL
        for (int half = 0; half < 2; half++) {
            QueryRow row = work.row(b.order, 16 * warp + lane_row(half));
            const char *bytes = query_start(b.p, work, row);
            rows[half] = work.holds(row) ? bytes : nullptr;
        }
        copy_tail(rows);
        load_fragment(rows, q);
        wait_for_copies<0>();
        fence_async_proxy();
        sync();
    }

    template <bool BRIEF, class Tile> DEVICE void multiply_slabs(MatrixDescriptor<Tile> keys) {
        constexpr int SLAB_STEPS = SLAB_COLUMNS / 16, HELD_STEPS = HELD_COLUMNS / 16;
        MatrixDescriptor<TailTile> tail(shared_address(b.shared.query_tail));
        wgmma_fence();
        UNROLL
        for (int step = 0; step < HEAD_DIM / 16; step++) {
            if (is_brief(step / SLAB_STEPS) != BRIEF)
                continue;
            u64 columns = keys.plain(slab_place(step / SLAB_STEPS) * SLAB_STEPS + step % SLAB_STEPS);
            if (step < HELD_STEPS)
                wgmma_registers<DTYPE, false>(scores, &q[4 * step], columns, step > 0);
            else
                wgmma<DTYPE, false, false>(scores, tail.plain(step - HELD_STEPS), columns, true);
        }
        wgmma_commit();
    }

    // The previous weights are handed over shortly before the scores are done, so that the tensor cores have
    // no pause. Any sooner, and the summers' products would hold the scores up.
    DEVICE void start_scores() {
        u32 stage = place.lasting.stage;
        if (!held || COMPUTE_BOUND)
            control.lasting.wait_for_item(place.lasting);
        multiply_slabs<false>(MatrixDescriptor<LastingTile>(shared_address(b.shared.lasting)).nth(stage));
        control.weighed[stage ? stage - 1 : STAGES - 1].arrive_if(held && lane_index() == 0);
        control.brief.wait_for_item(place.brief);
        multiply_slabs<true>(
            MatrixDescriptor<BriefTile>(shared_address(b.shared.brief)).nth(place.brief.stage));
    }

    // The cache's rows past a sequence's end may hold NaN.
    DEVICE void mask(const Work &work, int block) {
        score_rule(b.p, b.order, work, 16 * warp, b.p.scale).mask(b.p, scores, block * TILE_K);
        int keys = warp_uniform(work.keys.length) - block * TILE_K;
        NO_UNROLL
        for (int slab = warp; keys < TILE_K && slab < SUMMERS * SUM_SLABS; slab += 4) {
            const char *tile =
                is_brief(slab) ? b.shared.brief[place.brief.stage] : b.shared.lasting[place.lasting.stage];
            zero_rows_from<Slab>(tile + slab_place(slab) * Slab::BYTES, keys);
        }
    }

    DEVICE void store_weights(const float (&exact)[TILE_K / 2], float2 factors) const {
        u32 weights[TILE_K / 4];
        pack_fragment<DTYPE>(weights, exact);
        u32 rows = b.shared.weights(place.lasting.stage) + 16 * warp * WeightTile::SLAB_BYTES;
        UNROLL
        for (int step = 0; step < TILE_K / 16; step++)
            store_matrices(WeightTile::square_down(rows, 0, step), &weights[4 * step]);
        b.shared.factors[place.lasting.stage].before[RowFactors::pair()] = factors;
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

    // The next block's scores go to the tensor cores first, so that the summers' products run during its
    // softmax; but where memory sets the pace, only if it has arrived. Only at an EDGE may a block be masked,
    // or be the tile's first or last, since branches cost time too.
    template <bool EDGE> DEVICE void attend(const Work &work, int block, bool last) {
        start_scores();
        wgmma_wait<0>();
        pin(scores);
        sync(); // every warp has read the block, which is about to be written to
        if (BENDS || ALIBI)
            score_rule(b.p, b.order, work, 16 * warp, b.p.scale).bias(b.p, scores, block * TILE_K);
        if (EDGE)
            mask(work, block);
        if (COMPUTE_BOUND && EDGE && block + 1 == warp_uniform(work.blocks.all.end))
            softmax.move_reference(scores);
        weigh();
        if (last) {
            RowTotals totals = finish_rows(b.p, b.order, work, 16 * warp, softmax);
            b.shared.factors[place.lasting.stage].after[RowFactors::pair()] = {totals.factor[0],
                                                                               totals.factor[1]};
        }
        fence_async_proxy();
        Barrier &weighed = control.weighed[place.lasting.stage];
        place.advance();
        held = (COMPUTE_BOUND || __all_sync(ALL_LANES, control.lasting.has_item(place.lasting))) && !last;
        __syncwarp();
        weighed.arrive_if(!held && lane_index() == 0);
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
