// A consumer warpgroup, which owns 64 rows of each tile.
//
// In its turn it starts q k^T for one block and p v for the block before, hands the tensor cores to the next
// warpgroup, and runs the softmax while both products finish. The stream does not drain between tiles: the
// first q k^T of a tile shares a turn with the last p v of the one before.
#pragma once

#include "kernels/device/forward/hopper/weigh_after_checking.cuh"
#include "kernels/device/forward/hopper/weigh_then_check.cuh"
#include "kernels/device/forward/hopper/weigh_then_shrink.cuh"

struct Consumer : Products {
    using Products::Products;

    DEVICE void run() {
        if (group == CONSUMERS - 1)
            pass_turn();
        do {
            while (has_work(tile) && !has_rows())
                sit_out();
            if (!has_work(tile))
                return Output::wait_for_staging();
            attend_tiles();
        } while (SIT_OUT);
        Output::wait_for_staging();
    }

  private:
    int run_begin = 0; // down to which the selection need not be read; its latency would delay the softmax

    DEVICE bool has_rows() const {
        return !SIT_OUT || warp_uniform(work(tile).holds(work(tile).row(b.order, group * WARPGROUP_ROWS)));
    }

    // Takes its turns and gives its buffers back, which leaves the tensor cores to the others.
    DEVICE void sit_out() {
        control.queries[group].wait_for_item(tile);
        control.queries[group].release(tile);
        control.tiles.for_each_block(tile, work(tile).blocks.all.end, work(tile).blocks.all.begin, [&](int) {
            control.keys.wait_for_item(key_place);
            take_turn();
            pass_turn();
            control.keys.release<CLUSTER>(key_place);
            control.values.wait_for_item(key_place);
            control.values.release<CLUSTER>(key_place);
            advance();
        });
        control.tiles.release(tile++);
    }

    // As long as they follow each other with rows for this warpgroup.
    DEVICE void attend_tiles() {
        open_tile<true>();
        for (;;) {
            if (MASK != MASK_NONE)
                attend_down_to<true>(blocks.unmasked.end);
            attend_unmasked(MASK == MASK_LOCAL ? blocks.unmasked.begin : blocks.all.begin);
            if (MASK == MASK_LOCAL)
                attend_down_to<true>(blocks.all.begin);
            if (RELEASE_Q_LATE)
                control.queries[group].release(tile);
            if (!has_work(++tile) || !has_rows())
                break;
            open_tile<false>();
        }
        start_values();
        RowTotals totals = finish_previous_rows();
        finish_values();
        write_previous_tile(totals);
    }

    DEVICE void enter_block(int selected) {
        block = selected;
        mixed = USER_MASK && control.tiles.selection(tile).is_mixed(block);
        if (SPARSE)
            run_begin = control.tiles.selection(tile).visible_run_before(block);
    }

    DEVICE void step_down() {
        if (SPARSE && block <= run_begin) {
            enter_block(control.tiles.selection(tile).before(block));
        } else {
            block--;
            mixed = false;
        }
    }

    DEVICE bool has_work(u32 index) {
        return warp_uniform(control.tiles.wait_for(index).valid);
    }

    DEVICE const Work &work(u32 index) const {
        return control.tiles.work(index);
    }

    DEVICE const Descales &descales(u32 index) const {
        return control.tiles.descales(index);
    }

    template <bool MASKED> DEVICE void weigh_scores() {
        finish_keys<1>(!KEEP_Q && block == blocks.all.begin);
        if (MASKED)
            rule.mask(b.p, scores, block * TILE_K);
        constexpr int PERIOD = MASKED || USER_SCORE || USER_MASK ? 0 : POLYNOMIAL_EVERY;
        if constexpr (FP8 || DROPOUT || BENDS || HEAD_DIM_V > 128)
            weigh_after_checking<PERIOD>(*this);
        else
            weigh_then_check<PERIOD>(*this);
    }

    template <bool MASKED> DEVICE void attend_down_to(int last_block) {
        NO_UNROLL
        while (block > last_block) {
            start_keys();
            start_values();
            pass_turn();
            step_down();
            if constexpr (SHRINK_WEIGHTS && !MASKED)
                weigh_then_shrink(*this);
            else
                weigh_scores<MASKED>();
            pin(out.sum);
            advance();
        }
    }

    DEVICE void attend_unmasked(int last_block) {
        NO_UNROLL
        for (;; out.fold()) {
            attend_down_to<false>(FOLD_BLOCKS ? max(last_block, block - FOLD_BLOCKS) : last_block);
            if (!FOLD_BLOCKS || block <= last_block)
                return;
        }
    }

    DEVICE void advance() {
        value_place = key_place;
        key_place.advance();
    }

    DEVICE void read_work() {
        const Work &next = work(tile);
        blocks.all = {warp_uniform(next.blocks.all.begin), warp_uniform(next.blocks.all.end)};
        blocks.unmasked = {warp_uniform(next.blocks.unmasked.begin), warp_uniform(next.blocks.unmasked.end)};
        // Known at compile time, these take no register.
        if (MASK != MASK_LOCAL && !SPLIT_KEYS && !SPARSE)
            blocks.all.begin = blocks.unmasked.begin = 0;
        enter_block(blocks.all.end - 1);
        float scale = KV_DTYPE == TYPE_E4M3 ? b.p.scale * (descales(tile).q * descales(tile).k) : b.p.scale;
        rule = score_rule(b.p, b.order, next, tile_row, scale);
        dropout = query_dropout(b.p, next, tile_row);
        softmax.reset(rule.unit() * LOG2_E);
    }

    DEVICE RowTotals finish_previous_rows() const {
        RowTotals totals = finish_rows(b.p, b.order, work(tile - 1), tile_row, softmax);
        if (KV_DTYPE == TYPE_E4M3) {
            UNROLL
            for (float &factor : totals.factor)
                factor *= descales(tile - 1).v;
        }
        return totals;
    }

    DEVICE void write_previous_tile(const RowTotals &totals) {
        out.write(b, work(tile - 1), tile_row, totals.factor);
        control.tiles.release(tile - 1);
    }

    // Runs a tile's first block, and unless it is the first tile, closes the one before.
    template <bool FIRST> DEVICE void open_tile() {
        control.queries[group].wait_for_item(tile);
        if constexpr (KEEP_Q) {
            UNROLL
            for (int step = 0; step < QK_STEPS; step++)
                load_matrices(&q[4 * step], QTile::square_down(q_address(), tile_row % WARPGROUP_ROWS, step));
        }
        queries = held(MatrixDescriptor<QTile>(q_address()));
        start_keys();
        if (!FIRST)
            start_values();
        pass_turn();
        RowTotals totals = FIRST ? RowTotals{} : finish_previous_rows();
        read_work();

        finish_keys<FIRST ? 0 : 1>(KEEP_Q || block == blocks.all.begin);
        if (block >= blocks.unmasked.end || block < blocks.unmasked.begin)
            rule.mask(b.p, scores, block * TILE_K);
        softmax.move_reference(scores);
        softmax.exponentiate(scores);
        dropout.apply(b.p.dropout, scores, block * TILE_K);
        pin(scores);
        if (!FIRST)
            finish_values();
        pack_weights(scores);
        if (!FIRST)
            write_previous_tile(totals);
        pin(out.sum);
        advance();
    }
};
