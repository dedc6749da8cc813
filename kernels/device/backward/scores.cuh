// From fragments of k q^T and v dout^T, whose rows are keys, to the weights P and the gradient of the scores:
//
//     dS = P * softcap'(S) * (dP - delta)        delta = the row sums of out * dout, less dlse
//
// Queries past the end of a sequence need no mask: their shift is -infinity, and their rows are zeros.
#pragma once

#include "kernels/device/backward/work.cuh"
#include "kernels/device/tile/dropout.cuh"

constexpr bool SOFTCAP = FLAGS & FLAG_SOFTCAP;

// A fragment of N elements whose corner lies at (tile_row, tile_column) of a step.
template <int N> struct ScoreFragment {
    const attention_params &p;
    const Work &work;
    const Step &step;
    int tile_row, tile_column;
    const float *terms; // the step's record, in shared memory

    // Gives the weights that multiply dout, and turns each score into its factor P * softcap'(S), which is
    // negated where dropout drops the weight.
    DEVICE void weigh(float (&scores)[N], u32 (&weights)[N / 2], bool masked) const {
        float unit = (SOFTCAP ? p.softcap : p.scale) * LOG2_E;
        if (masked)
            hide(scores);
        float capped[N];
        if (SOFTCAP) {
            float tanh_scale = __fdividef(p.scale, p.softcap);
            UNROLL
            for (int i = 0; i < N; i++)
                capped[i] = scores[i] = fast_tanh(scores[i] * tanh_scale);
        }
        if (ALIBI)
            add_alibi(scores, unit);
        UNROLL
        for (int i = 0; i < N; i++) {
            float weight = fast_exp2(fmaf(scores[i], unit, term(SHIFT, i)));
            scores[i] = SOFTCAP ? __saturatef(weight) : weight;
        }
        if (DROPOUT)
            draw_dropout<N, true>(p.dropout, dropout_stream(&p.dropout, work.batch, step.head(p, work)),
                                  first_key(), first_query(),
                                  [&](int i, bool kept) { scores[i] = kept ? scores[i] : -scores[i]; });
        if (SOFTCAP) {
            pack_kept(weights, scores);
            UNROLL
            for (int i = 0; i < N; i++)
                scores[i] *= __saturatef(fmaf(-capped[i], capped[i], 1));
        }
    }

    // Without a softcap, the factors are the weights, and packing them late saves registers.
    DEVICE void finish_weights(const float (&factors)[N], u32 (&weights)[N / 2]) const {
        if (!SOFTCAP)
            pack_kept(weights, factors);
    }

    DEVICE void differentiate(const float (&factors)[N], float (&dp)[N], u32 (&ds)[N / 2]) const {
        UNROLL
        for (int i = 0; i < N; i++) {
            if (DROPOUT)
                dp[i] =
                    fabsf(factors[i]) * fmaf(dp[i], factors[i] > 0 ? p.dropout.scale : 0, -term(DELTA, i));
            else
                dp[i] = factors[i] * (dp[i] - term(DELTA, i));
        }
        pack_fragment<DTYPE>(ds, dp);
    }

  private:
    enum { SHIFT, DELTA };

    DEVICE int first_key() const {
        return work.key_block * TILE_K + tile_row;
    }
    DEVICE int first_query() const {
        return step.block * TILE_Q + tile_column;
    }

    // See term_slot(). The eight elements that share four terms share one load.
    DEVICE float term(int which, int i) const {
        float4 four = ((const float4 *)(terms + which * TILE_Q + tile_column))[i / 8 * 4 + lane_index() % 4];
        return i % 8 < 4 ? (i % 2 ? four.y : four.x) : (i % 2 ? four.w : four.z);
    }

    static DEVICE void pack_kept(u32 (&weights)[N / 2], const float (&values)[N]) {
        auto kept = [&](int i) { return DROPOUT ? fmaxf(values[i], 0) : values[i]; };
        UNROLL
        for (int i = 0; i < N / 2; i++)
            weights[i] = pack_pair<DTYPE>(kept(2 * i), kept(2 * i + 1));
    }

    DEVICE void add_alibi(float (&scores)[N], float unit) const {
        float slope =
            __fdividef(head_value(&p.alibi_slopes, work.batch, step.head(p, work), 0) * LOG2_E, unit);
        int position = first_query() + lane_column() + work.keys.length - work.queries.length;
        float distance = position - first_key() - lane_row(0);
        UNROLL
        for (int i = 0; i < N; i++)
            scores[i] -= slope * fabsf(distance + (column_step(i) - 8 * row_half(i)));
    }

    DEVICE bool is_selected(int query, int key) const {
        const unsigned char *row = mask_row(SPARSE, &p.selection, work.batch, step.head(p, work),
                                            work.input_head, min(query, work.queries.length - 1));
        return row[divide(min(key, work.keys.length - 1), p.selection.block_k)];
    }

    // tanh would make -infinity finite, so under a softcap a hidden score is NaN, which saturates to 0.
    DEVICE void hide(float (&scores)[N]) const {
        int query = first_query() + lane_column();
        UNROLL
        for (int r = 0; r < 2; r++) {
            int key = first_key() + lane_row(r);
            range queries = seeing_queries(MASK, &p.mask, key, work.seq());
            int begin = key < work.keys.length ? queries.begin - query : TILE_Q, end = queries.end - query;
            UNROLL
            for (int i = 0; i < N; i++) {
                bool early = MASK == MASK_NONE ? begin > 0 : column_step(i) < begin;
                bool late = MASK == MASK_LOCAL && column_step(i) >= end;
                if (row_half(i) == r &&
                    (early || late || (SPARSE_PARTIAL && !is_selected(query + column_step(i), key))))
                    scores[i] = SOFTCAP ? __int_as_float(0x7fffffff) : NEGATIVE_INFINITY;
            }
        }
    }
};
