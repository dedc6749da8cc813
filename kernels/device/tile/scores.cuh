// What happens to a fragment of q k^T before the softmax: softcap, ALiBi and the mask.
// Reads the spec's FLAGS, ALIBI and MASK.
#pragma once

#include "kernels/device/shared/params.h"
#include "kernels/device/tile/fragment.cuh"

constexpr bool SOFTCAP = FLAGS & FLAG_SOFTCAP;

// For a lane's two rows of queries. Scores stay unscaled: a logit is a score times `unit`.
struct ScoreRule {
    float unit, tanh_scale;
    float slope[2];
    int position[2];
    int seq_k;

    // `scale` turns q k^T into a logit before the softcap.
    DEVICE ScoreRule(const attention_params &p, float scale, int keys)
        : unit(SOFTCAP ? p.softcap : scale), seq_k(keys) {
        // Not an initializer, which nvcc would show to the host compiler.
        tanh_scale = SOFTCAP ? __fdividef(scale, p.softcap) : 0;
    }

    DEVICE void set_row(const attention_params &p, int half, int batch, int head, int query_position) {
        position[half] = query_position;
        slope[half] = ALIBI ? __fdividef(head_value(&p.alibi_slopes, batch, head, 0), unit) : 0;
    }

    template <int N> DEVICE void bias(float (&scores)[N], int first_key) const {
        float distance[2];
        UNROLL
        for (int r = 0; r < 2; r++)
            distance[r] = position[r] - first_key - lane_column();
        UNROLL
        for (int i = 0; i < N; i++) {
            if (SOFTCAP)
                scores[i] = fast_tanh(scores[i] * tanh_scale);
            if (ALIBI)
                scores[i] -= slope[row_half(i)] * fabsf(distance[row_half(i)] - column_step(i));
        }
    }

    // Replaces rather than adds, since a hidden score may be NaN.
    template <int N> DEVICE void mask(const attention_params &p, float (&scores)[N], int first_key) const {
        int key = first_key + lane_column();
        UNROLL
        for (int r = 0; r < 2; r++) {
            range keys = visible_keys(MASK, &p.mask, position[r], seq_k);
            int begin = keys.begin - key, end = keys.end - key;
            UNROLL
            for (int i = 0; i < N; i++) {
                if (row_half(i) == r &&
                    (column_step(i) >= end || (MASK == MASK_LOCAL && column_step(i) < begin)))
                    scores[i] = NEGATIVE_INFINITY;
            }
        }
    }
};
