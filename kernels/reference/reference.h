// Attention and its gradients on the CPU, in float64, for any problem that the library takes.
// It shares no mask or index arithmetic with the kernels, so that it can judge them; only dropout's
// generator is common to both.
#pragma once

#include <kerf/attention.h>
#include <stdbool.h>

// A type that only the reference reads, for comparing it with other float64 code.
#define REF_FLOAT64 ((kerf_dtype)64)

enum { REF_MAX_DIM = 576 };

enum ref_precision {
    REF_EXACT,
    // Rounds scores, weights and results to the problem's types, as an unfused implementation would.
    // Its error is the yardstick for a kernel's.
    REF_NAIVE,
};

struct ref_input;

struct ref_pair {
    int32_t batch, head, query, key, seq_q, seq_k;
};

struct ref_logit {
    double value, slope; // against the score
};

// Receives a logit's derivatives by the elements of the extras, times `factor`.
struct ref_sums {
    double factor;
    double *of_extra[KERF_MAX_EXTRAS]; // contiguous; NULL where none is wanted
};

// What stands for the text of a problem's functions. `sums` may be NULL.
struct ref_functions {
    struct ref_logit (*score)(const struct ref_input *input, struct ref_pair at, double score,
                              const struct ref_sums *sums);
    bool (*mask)(const struct ref_input *input, struct ref_pair at);
    const void *state;
};

// A call of the library with every pointer in host memory. Nothing is written through them: appended keys
// are read from k_new and v_new.
struct ref_input {
    kerf_attn_problem problem; // with the defaults filled in
    kerf_attn_args args;       // with views of q, k and v under every layout
    // If set, q, k, v and dout repeat after this many elements, so that huge ones need little memory.
    int64_t period;
    bool top_left; // query i sits at position i, as in PyTorch's own attention
    // Moves each dout . out as far as errors of this relative size in the elements of out would.
    double out_error;
    struct ref_functions functions; // for the caller to set
    kerf_extra_value extras[KERF_MAX_EXTRAS];
};

void ref_input_init(struct ref_input *input, const kerf_attn_problem *problem, const kerf_attn_args *args);

// A query of a query head, or a key of a KV head. `row` counts from the start of its sequence.
struct ref_row {
    int32_t batch, head, row;
};

int32_t ref_query_count(const struct ref_input *input, int32_t batch);
int32_t ref_appended_count(const struct ref_input *input, int32_t batch);
int32_t ref_left_padding(const struct ref_input *input, int32_t batch);
// With the appended keys, and without the padding.
int32_t ref_key_count(const struct ref_input *input, int32_t batch);

// In elements. The first suits q, out, dout and dq; the second k, v, dk and dv, through slots and pages.
int64_t ref_query_offset(const struct ref_input *input, const kerf_tensor *tensor, struct ref_row query);
int64_t ref_key_offset(const struct ref_input *input, const kerf_tensor *tensor, struct ref_row key);
int64_t ref_lse_offset(const struct ref_input *input, struct ref_row query);

// What k or v holds after the run, before descaling.
void ref_stored_key(const struct ref_input *input, struct ref_row key, double *values);
void ref_stored_value(const struct ref_input *input, struct ref_row key, double *values);

// The rows to compute. Neighbours of one sequence and KV head share work.
struct ref_request {
    const struct ref_input *input;
    enum ref_precision precision;
    const struct ref_row *rows;
    size_t count;
    int threads; // 0: the usable cores
};

// Each result is [count, its head size]; `lse` is [count].
void ref_forward(const struct ref_request *queries, double *out, double *lse);

// As in the library, these read dout, out and lse.
void ref_query_gradients(const struct ref_request *queries, double *dq);
void ref_key_gradients(const struct ref_request *keys, double *dk, double *dv);
void ref_sink_gradients(const struct ref_input *input, double *dsinks);
// Adds to every one of `sums`, whose factor it ignores.
void ref_extra_gradients(const struct ref_request *all_queries, const struct ref_sums *sums);
size_t ref_extra_elements(const struct ref_input *input, int32_t extra);
