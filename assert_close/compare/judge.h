// The inner loops: which elements of a block match, and how large the errors are.
#pragma once

#include "assert_close/tensor.h"

// Small enough that a block and its working arrays stay in the first-level cache.
enum { BLOCK = 1024 };

// Bin 0 counts equal pairs, and bin 1 errors below 10^FIRST_DECADE. Then each bin spans a power of ten,
// and the last one has no upper end.
enum { FIRST_DECADE = -16, LAST_DECADE = 8, HISTOGRAM_BINS = LAST_DECADE - FIRST_DECADE + 3 };

// The least error that a bin from 2 on counts.
double histogram_floor(int bin);

// PyTorch evaluates the rule in the tensors' own type, which decides the cases at the very edge.
enum arithmetic { IN_FLOAT16, IN_BFLOAT16, IN_FLOAT32, IN_FLOAT64 };

struct rule {
    double rtol, atol;
    int64_t max_ulp; // negative for none
    const struct dtype *ulp_type;
    bool equal_nan;
    enum arithmetic arithmetic;
};

// A mismatch outranks a match, then the larger error wins, then the earlier position.
struct extreme {
    bool mismatched;
    double error;
    int64_t position;
};

// Over the finite pairs: the squares of each side and of the error, and the products of the two sides.
struct sums {
    double actual, expected, error, product;
};

void sums_add(struct sums *total, struct sums part);

// Everything here adds up over blocks in any order. A zeroed tally is empty.
struct tally {
    uint64_t mismatches;
    int64_t first_mismatch;
    uint64_t mismatched_zeros; // mismatches whose actual value is 0
    uint64_t non_finite_pairs, non_finite_mismatches;
    kerf_close_specials actual, expected;
    struct extreme max_absolute, max_relative;
    struct sums sums;
    double max_ulp;                     // only under a ULP bound
    uint64_t histogram[HISTOGRAM_BINS]; // of the finite pairs
};

void tally_merge(struct tally *total, const struct tally *part);

// Packed and aligned elements of the two tensors.
struct block {
    const struct dtype *actual_type, *expected_type;
    const void *actual, *expected;
    int64_t position;
    size_t count; // at most BLOCK
};

// Blocks must come to one tally in rising order. Returns the number of mismatches, and if there are any, sets
// mismatched[i] to 1 or 0 for each element.
size_t judge_block(const struct rule *rule, const struct block *block, struct tally *tally,
                   uint8_t *mismatched);
