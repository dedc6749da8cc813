// What a run should write, and how closely.
#pragma once

#include "kernels/cli/suite/workload.h"

// Rows of one result. An element passes within atol + rtol * |exact| + factor * max |naive - exact|.
struct expectation {
    const char *name;
    row_vec rows;
    size_t dim;
    double *exact, *naive; // [rows, dim]; naive may be NULL
    double atol, rtol, factor;
    bool any_where_infinite;

    kerf_dtype dtype; // KERF_DTYPE_DEFAULT stands for float32
    size_t buffer;
    size_t *offsets; // of each row, in bytes from the buffer's start
};

enum { MAX_EXPECTATIONS = 6 };

struct expected {
    struct expectation results[MAX_EXPECTATIONS];
    size_t count;
};

// Writes the reference's out and lse into a backward workload, whose inputs they are.
void workload_run_reference_forward(struct workload *work, int threads);
void workload_run_reference_rows(struct workload *work, const row_vec *rows, int threads);

// Queries, or keys.
row_vec rows_to_compare(const struct workload *work, bool keys);

void expected_init(struct expected *expected, const struct workload *work, int threads);
void expected_release(struct expected *expected);

// All but the part that rtol gives.
double expectation_bound(const struct expectation *result);
size_t expectation_row_bytes(const struct expectation *result);
void expectation_decode_row(const struct expectation *result, const void *bytes, double *values);
