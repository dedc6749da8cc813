// Dropout on a fragment of one sequence and head. Its first row and column are multiples of 16.
#pragma once

#include "kernels/device/shared/dropout.h"
#include "kernels/device/tile/fragment.cuh"

// Calls visit(i, kept) for each of a fragment's N elements. Its rows are queries, or keys if TRANSPOSED.
template <int N, bool TRANSPOSED, class Visit>
DEVICE void draw_dropout(const dropout_rule &rule, random_words stream, int first_row, int first_column,
                         Visit visit) {
    static_assert(N % 8 == 0, "a square spans 16 columns");
    int row = first_row + lane_row(0);
    UNROLL
    for (int corner = 0; corner < N; corner += corner % 2 ? 7 : 1) {
        int column = first_column + lane_column() + column_step(corner);
        random_words square = dropout_square(stream, TRANSPOSED ? column : row, TRANSPOSED ? row : column);
        UNROLL
        for (int i = 0; i < 4; i++) {
            bool lower = i % 2, right = i / 2;
            visit(corner + 2 * i, square_keeps(square, rule.threshold, TRANSPOSED ? right : lower,
                                               TRANSPOSED ? lower : right));
        }
    }
}

// For the forward kernels, which scale the output instead of the weights that stay.
struct QueryDropout {
    random_words stream;
    int first_query;

    template <int N> DEVICE void apply(const dropout_rule &rule, float (&weights)[N], int first_key) const {
        if constexpr (DROPOUT)
            draw_dropout<N, false>(rule, stream, first_query, first_key,
                                   [&](int i, bool kept) { weights[i] = kept ? weights[i] : 0; });
    }
};
