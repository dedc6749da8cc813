// The sizes of a case, as things to measure and to change.
#pragma once

#include "kernels/cli/suite/shape.h"

// Where two would explain a failure equally well, the earlier is named.
enum size {
    SIZE_SEQ_K,
    SIZE_SEQ_Q,
    SIZE_EXTRA_KEYS, // seq_k - seq_q
    SIZE_GROUP,      // query heads for each KV head
    SIZE_BATCH,
    SIZE_HEADS,
    SIZE_KV_HEADS,
    SIZE_DIM,
    SIZE_DIM_V,
    SIZE_EXTRA_DIM, // dim - dim_v
    SIZE_RAGGED,    // 1 if the sequences differ in length
    SIZES,
};

// Of one sequence.
int size_in(const struct shape *shape, int sequence, enum size size);
// For every sequence, and with as little else changed as can be. The result may have no shape.
void case_set_size(struct attn_case *c, enum size size, int value);
// Gives the case these sequences. A side without a list takes the first one's length.
void case_set_lengths(struct attn_case *c, const int32_t *lens_q, const int32_t *lens_k, int count);

// Values either side of the usual tiles' edges, rising and ending in 0.
enum { EDGE_VALUES = 30 };
extern const int edge_values[EDGE_VALUES + 1];
