// From fragments of k q^T and v dout^T, whose rows are keys, to the weights P and the gradient of the scores:
//
//     dS = P * logit'(S) * (dP - delta)        delta = the row sums of out * dout, less dlse
//
// Queries past the end of a sequence need no mask but against the user's score: their shift is -infinity, and
// their rows are zeros.
#pragma once

#include "kernels/device/backward/extra_gradients.cuh"
#include "kernels/device/backward/work.cuh"
#include "kernels/device/tile/dropout.cuh"

// A fragment of N elements whose corner lies at (tile_row, tile_column) of a step.
template <int N> struct ScoreFragment {
    const attention_params &p;
    const Work &work;
    const Step &step;
    int tile_row, tile_column;
    const float *terms; // the step's record, in shared memory
    float alibi = LogitRule(p, p.scale).alibi_slope(p, work.batch, step.head(p, work));

    // Gives the weights that multiply dout, and turns each score into its factor P * logit'(S). Where dropout
    // drops the weight, the factor is negated, unless the user's score may have made it negative itself.
    // With EXTRA_GRADIENTS the scores stay, since differentiate() has to evaluate the function again.
    DEVICE void weigh(float (&scores)[N], u32 (&weights)[N / 2], bool masked) const {
        if (USER_SCORE && masked) {
            weigh_scores<true>(scores, weights);
            return;
        }
        // tanh would make -infinity finite, so under a softcap a hidden score is NaN, which saturates to 0.
        if (masked) {
            UNROLL
            for (int i = 0; i < N; i++)
                scores[i] = !is_hidden(i) ? scores[i] : SOFTCAP ? NAN : NEGATIVE_INFINITY;
        }
        weigh_scores<false>(scores, weights);
    }

    // Where the factors are the weights, packing them late saves registers.
    DEVICE void finish_weights(const float (&factors)[N], u32 (&weights)[N / 2]) const {
        if (!BENDS)
            pack_kept(weights, factors);
    }

    DEVICE void differentiate(const float (&factors)[N], float (&dp)[N], u32 (&ds)[N / 2]) const {
        if (DROPOUT && USER_SCORE)
            draw([&](int i, bool kept) { dp[i] = kept ? dp[i] * p.dropout.scale : 0; });
        UNROLL
        for (int i = 0; i < N; i++) {
            if (EXTRA_GRADIENTS)
                dp[i] = logit_gradient(factors[i], dp[i], i);
            else if (DROPOUT && !USER_SCORE)
                dp[i] =
                    fabsf(factors[i]) * fmaf(dp[i], factors[i] > 0 ? p.dropout.scale : 0, -term(DELTA, i));
            else
                dp[i] = factors[i] * (dp[i] - term(DELTA, i));
        }
        if (EXTRA_GRADIENTS)
            spread_logit_gradients(factors, dp);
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

    template <class Visit> DEVICE void draw(Visit visit) const {
        draw_dropout<N, true>(p.dropout, dropout_stream(&p.dropout, work.batch, step.head(p, work)),
                              first_key(), first_query(), visit);
    }

    DEVICE Pair pair(int i) const {
        Pair at = as_corner({work.batch, step.head(p, work), first_query() + lane_column(),
                             first_key() + lane_row(0), work.queries.length, work.keys.length});
        at.query += column_step(i);
        at.key += 8 * row_half(i);
        return at;
    }

    DEVICE Dual score(float product, int i) const {
        Tape tape;
        return score(product, i, tape);
    }

    DEVICE Dual score(float product, int i, Tape &tape) const {
        LogitRule rule(p, p.scale);
        Pair corner = pair(0);
        float distance = corner.query + corner.seq_k - corner.seq_q - corner.key;
        return rule.score(p, product, alibi, distance + (column_step(i) - 8 * row_half(i)), pair(i), tape);
    }

    DEVICE float weight(Dual score, int i) const {
        return fast_exp2(fmaf(score.value, LogitRule(p, p.scale).unit() * LOG2_E, term(SHIFT, i)));
    }

    static DEVICE float without_nan(float share) {
        return SOFTCAP && !USER_SCORE ? __saturatef(share) : share;
    }

    // Nothing can be said of what the user's score makes of a hidden one, so that is MASKED afterwards.
    template <bool MASKED> DEVICE void weigh_scores(float (&scores)[N], u32 (&weights)[N / 2]) const {
        float products[N], slopes[N];
        UNROLL
        for (int i = 0; i < N; i++) {
            bool hidden = MASKED && is_hidden(i);
            Dual x = score(scores[i], i);
            products[i] = hidden ? NEGATIVE_INFINITY : scores[i];
            slopes[i] = hidden ? 0 : without_nan(x.slope);
            scores[i] = without_nan(weight(hidden ? NEGATIVE_INFINITY : x.value, i));
        }
        if (DROPOUT)
            draw([&](int i, bool kept) { scores[i] = kept ? scores[i] : -scores[i]; });
        if (!BENDS)
            return;
        pack_kept(weights, scores);
        UNROLL
        for (int i = 0; i < N; i++)
            scores[i] = EXTRA_GRADIENTS ? products[i]
                                        : (DROPOUT && USER_SCORE ? fabsf(scores[i]) : scores[i]) * slopes[i];
    }

    DEVICE float logit_gradient(float product, float dp, int i) const {
        float gradient = weight(score(product, i), i) * (dp - term(DELTA, i));
        return product == NEGATIVE_INFINITY ? 0 : gradient;
    }

    // Adds them to the extras' gradients, one read of the function at a time, and turns them into dS.
    DEVICE void spread_logit_gradients(const float (&products)[N], float (&gradients)[N]) const {
        for (int read = 0, reads = 1; __any_sync(ALL_LANES, read < reads); read++) {
            GradientSum sum;
            UNROLL
            for (int turn = 0; turn < N; turn++) {
                int i = along_diagonals(turn, N);
                Tape tape = {read};
                float slope = score(products[i], i, tape).slope;
                sum.add(tape.gradient, gradients[i] == 0 ? 0 : gradients[i] * slope);
                reads = max(reads, tape.reads);
            }
            sum.finish();
        }
        UNROLL
        for (int i = 0; i < N; i++)
            gradients[i] = gradients[i] == 0 ? 0 : gradients[i] * score(products[i], i).slope;
    }

    DEVICE bool is_selected(Pair at) const {
        const unsigned char *row =
            mask_row(SPARSE, &p.selection, at.batch, at.head, work.input_head, min(at.query, at.seq_q - 1));
        return row[divide(min(at.key, at.seq_k - 1), p.selection.block_k)];
    }

    // The bounds are the same for a whole row, and are taken from its first column.
    DEVICE bool is_hidden(int i) const {
        Pair first = pair(2 * row_half(i));
        range queries = seeing_queries(MASK, &p.mask, first.key, work.seq());
        int begin = first.key < first.seq_k ? queries.begin - first.query : TILE_Q;
        int end = (USER_SCORE ? min(queries.end, first.seq_q) : queries.end) - first.query;
        bool hidden = MASK == MASK_NONE ? begin > 0 : column_step(i) < begin;
        if (MASK == MASK_LOCAL || USER_SCORE)
            hidden |= column_step(i) >= end;
        if (SPARSE_PARTIAL)
            hidden |= !is_selected(pair(i));
        return hidden | !user_sees(p, pair(i));
    }
};
