// What a consumer warpgroup holds, and its two products: q k^T for one block, and p v for the block before.
#pragma once

#include "kernels/device/forward/hopper/output.cuh"

constexpr int QK_STEPS = HEAD_DIM * ELEMENT_BYTES / 32;
constexpr int PV_STEPS = TILE_K * ELEMENT_BYTES / 32;
// With a second buffer the next load is in no hurry, and the main loop need not look out for its last block.
constexpr bool RELEASE_Q_LATE = Q_STAGES == 2;
// FP8 weights are scaled up to at most 2^8, to use the type's range.
using RowSoftmax = Softmax<RESCALE_SLACK, FP8 ? 8 - RESCALE_SLACK : 0>;

// Four consumers' turns are so short that it shows if the compiler builds a descriptor again in each.
template <class Tile> DEVICE MatrixDescriptor<Tile> held(MatrixDescriptor<Tile> descriptor) {
    if (CONSUMERS == 4)
        descriptor.low_word = warp_uniform(descriptor.low_word);
    return descriptor;
}

struct Products {
    const Block &b;
    Control &control;
    int group, tile_row;
    // Through a shuffle, or the main loop would work it out again before each turn.
    bool takes_turns = PING_PONG && (!MAY_BE_LEAN || warp_uniform(!is_lean(b.order)));
    u32 tile = 0;
    Pipe<STAGES>::Place key_place = {0, 0}, value_place = {0, 0}; // values trail keys by one block

    MatrixDescriptor<QTile> queries{0};
    MatrixDescriptor<VTile> first_values = held(MatrixDescriptor<VTile>(shared_address(b.shared.v)));
    int block;
    bool mixed = false; // whether the user's mask function has to be asked
    key_blocks blocks;
    ScoreRule rule;
    QueryDropout dropout;
    RowSoftmax softmax;
    u32 q[KEEP_Q ? 4 * QK_STEPS : 1];
    float scores[TILE_K / 2];
    u32 weights[4 * PV_STEPS];
    Output out;

    DEVICE Products(const Block &block_state, int warp)
        : b(block_state), control(b.shared.control), group(warp / 4), tile_row(16 * warp),
          rule(b.p, b.p.scale), out(b, warp) {}

    DEVICE u32 q_address() const {
        return shared_address(b.shared.q[tile % Q_STAGES][group]);
    }

    DEVICE void take_turn() const {
        if (takes_turns)
            named_sync(1 + group, 2 * WARPGROUP_THREADS);
    }

    DEVICE void pass_turn() const {
        if (takes_turns)
            named_arrive(group + 1 == CONSUMERS ? 1 : group + 2, 2 * WARPGROUP_THREADS);
    }

    // Takes the turn, and starts q k^T.
    DEVICE void start_keys() {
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
        auto values = first_values.nth(value_place.stage);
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
        rule.bias(b.p, scores, block * TILE_K);
        // A rule of its own, which holds no register in the blocks between.
        if (mixed)
            score_rule(b.p, b.order, control.tiles.work(tile), tile_row, 1)
                .ask_user(b.p, scores, block * TILE_K);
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
};
