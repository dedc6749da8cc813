// What happens to a fragment of q k^T before the softmax: its logits' rule, and the masks.
// Reads the spec's MASK and USER_MASK.
#pragma once

#include "kernels/device/score/logit.cuh"
#include "kernels/device/tile/fragment.cuh"

// For a lane's two rows. Unless heads are PACKED, those are queries of one head, 8 apart, and a compiler that
// knows it computes whatever depends on q - k once for both.
template <bool PACKED> struct FragmentRule : LogitRule {
    float slope[2];
    int position[2];
    Pair rows[2];
    int end_key;

    using LogitRule::LogitRule;

    DEVICE void set_row(const attention_params &p, int half, Pair row) {
        rows[half] = row;
        position[half] = row.query + row.seq_k - row.seq_q;
        slope[half] = alibi_slope(p, row.batch, row.head);
        end_key = row.seq_k;
    }

    template <int N> DEVICE void bias(const attention_params &p, float (&scores)[N], int first_key) const {
        float distance[2];
        UNROLL
        for (int r = 0; r < 2; r++)
            distance[r] = position[r] - first_key - lane_column();
        UNROLL
        for (int i = 0; i < N; i++) {
            Tape tape;
            int r = row_half(i);
            scores[i] =
                score(p, scores[i], slope[r], distance[r] - column_step(i), pair(i, first_key), tape).value;
        }
    }

    // Replaces rather than adds, since a hidden score may be NaN.
    template <int N> DEVICE void mask(const attention_params &p, float (&scores)[N], int first_key) const {
        int key = first_key + lane_column();
        UNROLL
        for (int r = 0; r < 2; r++) {
            range keys = visible_keys(MASK, &p.mask, position[r], end_key);
            int begin = keys.begin - key, end = keys.end - key;
            UNROLL
            for (int i = 0; i < N; i++) {
                if (row_half(i) == r &&
                    (column_step(i) >= end || (MASK == MASK_LOCAL && column_step(i) < begin)))
                    scores[i] = NEGATIVE_INFINITY;
            }
        }
    }

    template <int N>
    DEVICE void ask_user(const attention_params &p, float (&scores)[N], int first_key) const {
        UNROLL
        for (int i = 0; i < N; i++)
            scores[i] = user_sees(p, pair(i, first_key)) ? scores[i] : NEGATIVE_INFINITY;
    }

  private:
    DEVICE Pair pair(int i, int first_key) const {
        Pair at = rows[0];
        at.head = rows[PACKED ? row_half(i) : 0].head;
        at.query = rows[PACKED ? row_half(i) : 0].query;
        at.key = first_key + lane_column();
        at = as_corner(at);
        at.query += PACKED ? 0 : 8 * row_half(i);
        at.key += column_step(i);
        return at;
    }
};
