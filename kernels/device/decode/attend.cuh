// One warp's attention over a stream of tiles: 16 rows of queries, and its slice of the head.
//
// The unit of work is a square of 16 keys by 32 bytes, which is one ldmatrix. An FP8 square holds 32 columns,
// and is widened in registers. A lane then has four neighbouring columns of every 16 instead of two of every
// 8; the queries are loaded, and the output is stored, in that order.
#pragma once

#include "kernels/device/decode/team.cuh"
#include "kernels/device/ptx/mma.cuh"
#include "kernels/device/tile/scores.cuh"
#include "kernels/device/tile/softmax.cuh"
#include "kernels/device/tile/widen.cuh"

constexpr int REFERENCE_SLACK = 8; // as much as fp16 weights allow
constexpr int SQUARE_COLUMNS = 32 / KV_BYTES;
constexpr int SQUARE_STEPS = SQUARE_COLUMNS / 16;
// The slices take turns at the squares of a row.
constexpr int K_SQUARES = (HEAD_DIM / SQUARE_COLUMNS + SLICES - 1) / SLICES;
constexpr int V_SQUARES = (HEAD_DIM_V / SQUARE_COLUMNS + SLICES - 1) / SLICES;

DEVICE u32 load_query_pair(const char *row, int column) {
    const auto *halves = (const unsigned short *)row;
    if constexpr (DTYPE == TYPE_E4M3)
        return widen_pair<0, 1>(halves[column / 2]);
    else if constexpr (UNALIGNED_TENSORS)
        return halves[column] | u32(halves[column + 1]) << 16;
    else
        return *(const u32 *)(halves + column);
}

DEVICE float logit_scale(const Work &work) {
    const attention_params &p = work.p;
    if (!FP8_CACHE)
        return p.scale;
    return p.scale * head_value(&p.q_descale, work.sequence.batch, work.heads.kv_head, 1) *
           head_value(&p.k_descale, work.sequence.batch, work.heads.kv_head, 1);
}

struct WarpAttention {
    const Work &work;
    const Role &role;
    FragmentRule<true> rule;
    Softmax<REFERENCE_SLACK> softmax;
    u32 q[K_SQUARES * SQUARE_STEPS][4], qv[HAS_QV ? V_SQUARES * SQUARE_STEPS : 1][4];
    float out[V_SQUARES * SQUARE_STEPS * 8];

    DEVICE WarpAttention(const Work &work, const Role &role)
        : work(work), role(role), rule(work.p, logit_scale(work)) {
        const cell &sequence = work.sequence;
        UNROLL
        for (int half = 0; half < 2; half++) {
            // Spare rows repeat the last one, and are never stored.
            int index = min(role.first_row + lane_row(half), sequence.rows - 1);
            query_row row = column_row(&work.order, work.heads, index);
            load_query(q, half, work.p.q, work.p.head_dim, row);
            if constexpr (HAS_QV)
                load_query(qv, half, work.p.qv, work.p.head_dim_v, row);
            rule.set_row(
                work.p, half,
                {sequence.batch, row.head, row.token, 0, sequence.queries.length, sequence.keys.length});
        }
        softmax.reset(rule.unit() * LOG2_E);
        clear(out);
    }

    DEVICE void attend(u32 stage, int first_key, int end_key) {
        float scores[TILE_K / 2];
        clear(scores);
        add_scores<KTile, HEAD_DIM>(scores, q, stage);
        if constexpr (HAS_QV)
            add_scores<VTile, HEAD_DIM_V>(scores, qv, stage + V_OFFSET);
        if constexpr (SLICES > 1)
            add_other_slices(scores);
        rule.end_key = end_key;
        rule.bias(work.p, scores, first_key);
        rule.ask_user(work.p, scores, first_key);
        rule.mask(work.p, scores, first_key);
        if (softmax.follow(scores))
            scale_rows(out, softmax.correction);
        softmax.exponentiate(scores);
        u32 weights[TILE_K / 4];
        pack_fragment<OUT_DTYPE>(weights, scores);
        multiply_values(weights, stage + V_OFFSET);
    }

    // Stores the team's normalized result, as [TILE_Q, RESULT_PITCH] and [TILE_Q].
    DEVICE void store(float *results, Mass *masses) const {
        RowTotals totals = softmax.finish();
        float descale =
            FP8_CACHE ? head_value(&work.p.v_descale, work.sequence.batch, work.heads.kv_head, 1) : 1;
        UNROLL
        for (int half = 0; half < 2; half++) {
            int row = role.first_row + lane_row(half);
            if (row >= work.sequence.rows)
                continue;
            if (role.slice == 0 && lane_column() == 0)
                masses[row] = totals.mass[half];
            float factor = totals.factor[half] * descale;
            UNROLL
            for (int step = 0; step < V_SQUARES * SQUARE_STEPS; step++) {
                if (!has_square<HEAD_DIM_V>(step / SQUARE_STEPS))
                    continue;
                const float *first = &out[8 * step + 2 * half], *second = first + 4;
                float *to = results + row * RESULT_PITCH(HEAD_DIM_V) + step_column(step);
                if constexpr (FP8_CACHE) {
                    *(float4 *)to = {first[0] * factor, second[0] * factor, first[1] * factor,
                                     second[1] * factor};
                } else {
                    *(float2 *)to = {first[0] * factor, first[1] * factor};
                    *(float2 *)(to + 8) = {second[0] * factor, second[1] * factor};
                }
            }
        }
    }

  private:
    DEVICE int square(int index) const {
        return index * SLICES + role.slice;
    }

    template <int DIM> DEVICE bool has_square(int index) const {
        return (index + 1) * SLICES * SQUARE_COLUMNS <= DIM || square(index) * SQUARE_COLUMNS < DIM;
    }

    // This lane's first column among the 16 of a step.
    DEVICE int step_column(int step) const {
        return square(step / SQUARE_STEPS) * SQUARE_COLUMNS + step % SQUARE_STEPS * 16 +
               lane_column() * SQUARE_STEPS;
    }

    template <int STEPS>
    DEVICE void load_query(u32 (&to)[STEPS][4], int half, const tensor &from, int dim, query_row at) const {
        const extent &queries = work.sequence.queries;
        const char *row =
            tensor_row(&from, DTYPE == TYPE_E4M3 ? 1 : 2, queries.slot, queries.start + at.token, at.head);
        UNROLL
        for (int step = 0; step < STEPS; step++) {
            UNROLL
            for (int i = 0; i < 2; i++) {
                int column = step_column(step) + i * (FP8_CACHE ? 2 : 8);
                to[step][2 * i + half] = column < dim ? load_query_pair(row, column) : 0;
            }
        }
    }

    template <class Tile, int DIM, int STEPS>
    DEVICE void add_scores(float (&scores)[TILE_K / 2], const u32 (&queries)[STEPS][4], u32 tile) const {
        UNROLL
        for (int i = 0; i < STEPS / SQUARE_STEPS; i++) {
            if (!has_square<DIM>(i))
                continue;
            UNROLL
            for (int key = 0; key < TILE_K; key += 16) {
                u32 keys[4];
                load_matrices(keys, Tile::square_across(tile, key, square(i)));
                if constexpr (FP8_CACHE) {
                    UNROLL
                    for (int m = 0; m < 4; m++) {
                        u32 wide[2] = {widen_pair<0, 1>(keys[m]), widen_pair<2, 3>(keys[m])};
                        mma<OUT_DTYPE>(&scores[key / 2 + m / 2 * 4], queries[2 * i + m % 2], wide);
                    }
                } else {
                    mma<OUT_DTYPE>(&scores[key / 2], queries[i], keys);
                    mma<OUT_DTYPE>(&scores[key / 2 + 4], queries[i], keys + 2);
                }
            }
        }
    }

    // Every slice adds in the same order, so all go on with the same bits.
    DEVICE void add_other_slices(float (&scores)[TILE_K / 2]) const {
        constexpr int QUADS = TILE_K / 8;
        float4 *quads = (float4 *)(shared_memory + EXCHANGE_OFFSET) + lane_index();
        UNROLL
        for (int i = 0; i < QUADS; i++)
            quads[(role.warp * QUADS + i) * 32] = {scores[4 * i], scores[4 * i + 1], scores[4 * i + 2],
                                                   scores[4 * i + 3]};
        role.sync_team();
        clear(scores);
        UNROLL
        for (int i = 0; i < SLICES * QUADS; i++) {
            float4 quad = quads[((role.warp - role.slice) * QUADS + i) * 32];
            float *sums = &scores[i % QUADS * 4];
            sums[0] += quad.x, sums[1] += quad.y, sums[2] += quad.z, sums[3] += quad.w;
        }
    }

    DEVICE void multiply_values(const u32 (&weights)[TILE_K / 4], u32 tile) {
        UNROLL
        for (int key = 0; key < TILE_K; key += 16) {
            UNROLL
            for (int i = 0; i < V_SQUARES; i++) {
                if (!has_square<HEAD_DIM_V>(i))
                    continue;
                u32 values[4];
                load_matrices_transposed(values, VTile::square_down(tile, key, square(i)));
                UNROLL
                for (int m = 0; m < 4; m += 2) {
                    if constexpr (FP8_CACHE) {
                        // A word holds an even and an odd column of one key, then of the next.
                        u32 even[2] = {widen_pair<0, 2>(values[m]), widen_pair<0, 2>(values[m + 1])};
                        u32 odd[2] = {widen_pair<1, 3>(values[m]), widen_pair<1, 3>(values[m + 1])};
                        mma<OUT_DTYPE>(&out[16 * i + 4 * m], &weights[key / 4], even);
                        mma<OUT_DTYPE>(&out[16 * i + 4 * m + 4], &weights[key / 4], odd);
                    } else {
                        mma<OUT_DTYPE>(&out[8 * i + 2 * m], &weights[key / 4], values + m);
                    }
                }
            }
        }
    }
};
