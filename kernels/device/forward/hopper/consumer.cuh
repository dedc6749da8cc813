// A consumer warpgroup, which owns 64 rows of each tile.
//
// In its turn it starts q k^T for one block and p v for the block before, hands the tensor cores to the next
// warpgroup, and runs the softmax while both products finish. The stream does not drain between tiles: the
// first q k^T of a tile shares a turn with the last p v of the one before.
#pragma once

#include "kernels/device/forward/hopper/output.cuh"
#include "kernels/device/forward/hopper/rescore.cuh"

constexpr int QK_STEPS = HEAD_DIM * ELEMENT_BYTES / 32;
constexpr int PV_STEPS = TILE_K * ELEMENT_BYTES / 32;
// With a second buffer the next load is in no hurry, and the main loop need not look out for its last block.
constexpr bool RELEASE_Q_LATE = Q_STAGES == 2;
// rescore() needs the queries in shared memory, and registers that a wide head or a feature does not leave.
constexpr bool SHRINK_WEIGHTS = FP8 && RELEASE_Q_LATE && HEAD_DIM_V <= 128 && !(ALIBI || SOFTCAP || DROPOUT);
// FP8 weights are scaled up to at most 2^8, to use the type's range.
using RowSoftmax = Softmax<RESCALE_SLACK, FP8 ? 8 - RESCALE_SLACK : 0>;

struct Consumer {
    const Block &b;
    Control &control;
    int group, tile_row;
    u32 tile = 0;
    Pipe<STAGES>::Place key_place = {0, 0}, value_place = {0, 0}; // values trail keys by one block

    int block;
    key_blocks blocks;
    ScoreRule rule;
    QueryDropout dropout;
    RowSoftmax softmax;
    u32 q[KEEP_Q ? 4 * QK_STEPS : 1];
    float scores[TILE_K / 2];
    u32 weights[4 * PV_STEPS];
    Output out;

    DEVICE Consumer(const Block &block_state, int warp)
        : b(block_state), control(b.shared.control), group(warp / 4), tile_row(16 * warp),
          rule(b.p, b.p.scale, 0), out(b, warp) {}

    DEVICE void run() {
        if (group == CONSUMERS - 1)
            pass_turn();
        if (!has_work(0))
            return;
        open_tile<true>();
        for (;;) {
            if (MASK != MASK_NONE)
                attend_down_to<true>(blocks.unmasked.end);
            attend_unmasked(MASK == MASK_LOCAL ? blocks.unmasked.begin : blocks.all.begin);
            if (MASK == MASK_LOCAL)
                attend_down_to<true>(blocks.all.begin);
            if (RELEASE_Q_LATE)
                control.queries[group].release(tile);
            if (!has_work(++tile))
                break;
            open_tile<false>();
        }
        start_values();
        RowTotals totals = finish_previous_rows();
        finish_values();
        write_previous_tile(totals);
        Output::wait_for_staging();
    }

  private:
    DEVICE bool has_work(u32 index) {
        return warp_uniform(control.tiles.wait_for(index).valid);
    }

    DEVICE const Work &work(u32 index) const {
        return control.tiles.work(index);
    }

    DEVICE const Descales &descales(u32 index) const {
        return control.tiles.descales(index);
    }

    DEVICE u32 q_address() const {
        return shared_address(b.shared.q[tile % Q_STAGES][group]);
    }

    DEVICE void take_turn() const {
        if (PING_PONG)
            named_sync(1 + group, 2 * WARPGROUP_THREADS);
    }

    DEVICE void pass_turn() const {
        if (PING_PONG)
            named_arrive(group + 1 == CONSUMERS ? 1 : group + 2, 2 * WARPGROUP_THREADS);
    }

    // Takes the turn, and starts q k^T.
    DEVICE void start_keys() {
        MatrixDescriptor<QTile> queries(q_address());
        auto keys = MatrixDescriptor<KTile>(shared_address(b.shared.k)).nth(key_place.stage);
        control.keys.wait_for_item(key_place);
        take_turn();
        wgmma_fence();
        UNROLL
        for (int step = 0; step < QK_STEPS; step++) {
            if constexpr (KEEP_Q)
                wgmma_registers<DTYPE, false>(scores, &q[4 * step], keys.plain(step), step > 0);
            else
                wgmma<DTYPE, false, false>(scores, queries.plain(step), keys.plain(step), step > 0);
        }
        wgmma_commit();
    }

    // Starts p v for the block before.
    DEVICE void start_values() {
        auto values = MatrixDescriptor<VTile>(shared_address(b.shared.v)).nth(value_place.stage);
        control.values.wait_for_item(value_place);
        wgmma_fence();
        UNROLL
        for (int step = 0; step < PV_STEPS; step++)
            wgmma_registers<VALUE_TYPE, !FP8>(out.sum, &weights[4 * step],
                                              FP8 ? values.plain(step) : values.transposed(step), true);
        wgmma_commit();
    }

    template <int PENDING> DEVICE void finish_keys(bool done_with_queries) {
        wgmma_wait<PENDING>();
        pin(scores);
        control.keys.release<CLUSTER>(key_place);
        if (done_with_queries && !RELEASE_Q_LATE)
            control.queries[group].release(tile);
        rule.bias(scores, block * TILE_K);
    }

    DEVICE void finish_values() {
        wgmma_wait<0>();
        pin(out.sum);
        pin(weights);
        control.values.release<CLUSTER>(value_place);
    }

    DEVICE void pack_weights(const float (&exact)[TILE_K / 2]) {
        if constexpr (FP8) {
            UNROLL
            for (int i = 0; i < 4 * PV_STEPS; i++) {
                const float *pair = &exact[i / 2 * 8 + i % 2 * 2];
                weights[i] = pack_e4m3(pair[0], pair[1], pair[4], pair[5]);
            }
        } else {
            pack_fragment<FP8 ? TYPE_BF16 : VALUE_TYPE>(
                weights, reinterpret_cast<const float(&)[8 * PV_STEPS]>(exact));
        }
        pin(weights);
    }

    // 16-bit weights have room enough that the first try nearly always stands.
    template <int PERIOD> DEVICE void weigh_then_check() {
        float exact[TILE_K / 2], sums[2];
        finish_values();
        softmax.weigh<PERIOD>(exact, sums, scores);
        dropout.apply(b.p.dropout, exact, block * TILE_K);
        pack_weights(exact);
        if (softmax.accept(sums))
            return;
        softmax.move_reference(scores);
        out.rescale(softmax.correction);
        softmax.exponentiate(scores);
        dropout.apply(b.p.dropout, scores, block * TILE_K);
        pack_weights(scores);
    }

    // FP8 weights have little room, so the first try often fails, and a second would cost too much. But
    // floats have room, and can be scaled. The scores are gone by then; the keys stay, in case even floats
    // overflow.
    DEVICE void weigh_then_shrink() {
        float exact[TILE_K / 2], sums[2];
        wgmma_wait<1>();
        pin(scores);
        finish_values();
        softmax.weigh<POLYNOMIAL_EVERY>(exact, sums, scores);
        pack_weights(exact);
        if (!softmax.accept(sums)) {
            if (softmax.shrink(exact, sums))
                pack_weights(exact);
            else
                weigh_afresh();
            out.rescale(softmax.correction);
        }
        control.keys.release<CLUSTER>(key_place);
    }

    DEVICE void weigh_afresh() {
        float again[TILE_K / 2];
        rescore(again, q_address(), shared_address(b.shared.k[key_place.stage]));
        softmax.move_reference(again);
        softmax.exponentiate(again);
        pack_weights(again);
    }

    // Where neither of those will do.
    template <int PERIOD> DEVICE void weigh_after_checking() {
        bool moved = softmax.follow(scores);
        softmax.exponentiate<PERIOD>(scores);
        dropout.apply(b.p.dropout, scores, block * TILE_K);
        pin(scores);
        finish_values();
        pack_weights(scores);
        if (moved)
            out.rescale(softmax.correction);
    }

    template <bool MASKED> DEVICE void weigh_scores() {
        finish_keys<1>(!KEEP_Q && block == blocks.all.begin);
        if (MASKED)
            rule.mask(b.p, scores, block * TILE_K);
        constexpr int PERIOD = MASKED ? 0 : POLYNOMIAL_EVERY;
        if constexpr (FP8 || DROPOUT || SOFTCAP || HEAD_DIM_V > 128)
            weigh_after_checking<PERIOD>();
        else
            weigh_then_check<PERIOD>();
    }

    template <bool MASKED> DEVICE void attend_down_to(int last_block) {
        NO_UNROLL
        while (block > last_block) {
            start_keys();
            start_values();
            pass_turn();
            block = control.tiles.selection(tile).before(block);
            if constexpr (SHRINK_WEIGHTS && !MASKED)
                weigh_then_shrink();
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
        block = blocks.all.end - 1;
        float scale = FP8 || WIDEN ? b.p.scale * (descales(tile).q * descales(tile).k) : b.p.scale;
        rule = score_rule(b.p, b.order, next, tile_row, scale);
        dropout = query_dropout(b.p, next, tile_row);
        softmax.reset(rule.unit * LOG2_E);
    }

    DEVICE RowTotals finish_previous_rows() const {
        RowTotals totals = finish_rows(b.p, b.order, work(tile - 1), tile_row, softmax);
        if (FP8 || WIDEN) {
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
