#include "kernels/cli/suite/expected.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kernels/reference/element.h"

enum { SAMPLED_GROUPS = 8, SAMPLED_ROWS = 5 };

// The first, the last, and then any.
static int32_t pick(struct rng *rng, int turn, int32_t count) {
    return turn == 0 ? 0 : turn == 1 ? count - 1 : (int32_t)rng_below(rng, count);
}

// A few rows each of a few sequences and KV heads, which is what the reference computes cheaply.
static row_vec sample_rows(const struct workload *work, bool keys) {
    const struct shape *shape = &work->shape;
    int32_t heads_per_kv = keys ? 1 : shape->problem.heads / shape->problem.kv_heads;
    struct rng rng = work->rng;
    row_vec rows = {0};
    for (int group = 0; group < SAMPLED_GROUPS; group++) {
        int32_t batch = pick(&rng, group, shape->batch), kv_head = pick(&rng, group, shape->problem.kv_heads);
        int32_t length = (keys ? shape->lens_k : shape->lens_q)[batch];
        for (int i = 0; i < SAMPLED_ROWS && i < (int64_t)length * heads_per_kv; i++) {
            // The first query of a causal head is large, and would loosen the bound on all the others.
            int32_t row = pick(&rng, i + 1, length);
            vec_push(&rows,
                     (struct ref_row){batch, kv_head * heads_per_kv + pick(&rng, i, heads_per_kv), row});
        }
    }
    return rows;
}

row_vec rows_to_compare(const struct workload *work, bool keys) {
    if (keys && work->without_key_gradients)
        return (row_vec){0};
    return work->sampled ? sample_rows(work, keys) : workload_all_rows(work, keys);
}

static double *new_values(size_t count) {
    return xmalloc((count + 1) * sizeof(double));
}

static struct expectation *add_result(struct expected *expected, const char *name, row_vec rows, size_t dim) {
    struct expectation *result = &expected->results[expected->count++];
    *result = (struct expectation){.name = name, .rows = rows, .dim = dim};
    result->exact = new_values(rows.len * dim);
    result->offsets = xcalloc(rows.len + 1, sizeof *result->offsets);
    return result;
}

static size_t place_in_buffer(struct expectation *result, const struct workload *work, const void *start) {
    result->buffer = workload_buffer_index(work, start);
    return (const unsigned char *)start - work->buffers[result->buffer].host;
}

static void locate_rows(struct expectation *result, const struct workload *work, const kerf_tensor *tensor,
                        kerf_dtype dtype, bool keys) {
    size_t lead = place_in_buffer(result, work, tensor->data);
    result->dtype = dtype;
    for (size_t i = 0; i < result->rows.len; i++) {
        int64_t offset =
            (keys ? ref_key_offset : ref_query_offset)(&work->input, tensor, result->rows.items[i]);
        result->offsets[i] = lead + offset * element_size(dtype);
    }
}

static struct expectation *add_tensor(struct expected *expected, const struct workload *work,
                                      const char *name, const kerf_tensor *tensor, size_t dim, bool keys) {
    struct expectation *result = add_result(expected, name, rows_to_compare(work, keys), dim);
    result->naive = new_values(result->rows.len * dim);
    locate_rows(result, work, tensor, work->input.problem.out_dtype, keys);
    return result;
}

static double largest_magnitude(const struct expectation *result) {
    double largest = 0;
    for (size_t i = 0; i < result->rows.len * result->dim; i++)
        largest = fabs(result->exact[i]) > largest ? fabs(result->exact[i]) : largest;
    return largest;
}

// The accuracy rule: a multiple of the naive computation's error, plus one rounding of the result.
static void apply_rule(struct expectation *result, const struct workload *work) {
    const kerf_attn_problem *problem = &work->input.problem;
    bool fp8 = problem->kv_dtype == KERF_FP8_E4M3;
    result->factor = fp8 ? 4 : work->words->backward || problem->softcap != 0 ? 3 : 2;
    if (result->dtype)
        result->atol = element_roundoff(result->dtype) * largest_magnitude(result);
}

static struct ref_request request_for(const struct expectation *result, const struct workload *work,
                                      enum ref_precision precision, int threads) {
    return (struct ref_request){&work->input, precision, result->rows.items, result->rows.len, threads};
}

static void expect_forward(struct expected *expected, const struct workload *work, int threads) {
    const kerf_attn_problem *problem = &work->input.problem;
    struct expectation *out = add_tensor(expected, work, "out", &work->args.out, problem->head_dim_v, false);
    double *exact_lse = new_values(out->rows.len), *naive_lse = new_values(out->rows.len);
    struct ref_request request = request_for(out, work, REF_EXACT, threads);
    ref_forward(&request, out->exact, exact_lse);
    request.precision = REF_NAIVE;
    ref_forward(&request, out->naive, naive_lse);
    apply_rule(out, work);
    if (!work->args.lse) {
        free(exact_lse);
        free(naive_lse);
        return;
    }
    struct expectation *lse = add_result(expected, "lse", rows_to_compare(work, false), 1);
    free(lse->exact);
    lse->exact = exact_lse;
    lse->naive = naive_lse;
    size_t lead = place_in_buffer(lse, work, work->args.lse);
    for (size_t i = 0; i < lse->rows.len; i++)
        lse->offsets[i] = lead + ref_lse_offset(&work->input, lse->rows.items[i]) * sizeof(float);
    apply_rule(lse, work);
    // A sum of weights that were rounded for the second product is as right as one of exact weights.
    lse->atol = element_roundoff(problem->out_dtype) / 2;
    lse->rtol = 0x1p-20;
}

static void expect_appended(struct expected *expected, const struct workload *work, bool is_key) {
    const kerf_attn_problem *problem = &work->input.problem;
    row_vec rows = {0};
    for (int32_t b = 0; b < work->shape.batch; b++)
        for (int32_t head = 0; head < problem->kv_heads; head++)
            for (int32_t row = work->shape.lens_k[b] - appended_keys(work->words, b);
                 row < work->shape.lens_k[b]; row++)
                vec_push(&rows, (struct ref_row){b, head, row});
    size_t dim = is_key ? problem->head_dim : problem->head_dim_v;
    struct expectation *result = add_result(expected, is_key ? "appended_k" : "appended_v", rows, dim);
    locate_rows(result, work, is_key ? &work->args.k : &work->args.v, problem->kv_dtype, true);
    for (size_t i = 0; i < rows.len; i++)
        (is_key ? ref_stored_key : ref_stored_value)(&work->input, rows.items[i], result->exact + i * dim);
    // Arithmetic in float32 may round to the neighbouring value.
    if ((is_key && problem->rotary_dim) || problem->kv_dtype != problem->dtype) {
        result->rtol = 2 * element_roundoff(problem->kv_dtype);
        result->atol = problem->kv_dtype == KERF_FP8_E4M3 ? 0x1p-9 : 0x1p-20;
    }
}

// For a contiguous array of float32, with each element as a row.
static struct expectation *add_floats(struct expected *expected, const struct workload *work,
                                      const char *name, const float *floats, size_t count, bool are_heads) {
    row_vec rows = {0};
    for (int32_t i = 0; i < (int32_t)count; i++)
        vec_push(&rows, (struct ref_row){0, are_heads ? i : 0, are_heads ? 0 : i});
    struct expectation *result = add_result(expected, name, rows, 1);
    size_t lead = place_in_buffer(result, work, floats);
    for (size_t i = 0; i < count; i++)
        result->offsets[i] = lead + i * sizeof(float);
    return result;
}

static void expect_sink_gradients(struct expected *expected, const struct workload *work,
                                  const struct ref_input *naive) {
    struct expectation *result =
        add_floats(expected, work, "dsinks", work->args.dsinks, work->input.problem.heads, true);
    ref_sink_gradients(&work->input, result->exact);
    // A float32 sum over every query.
    result->atol = 0x1p-12 * (largest_magnitude(result) + 1);
    if (naive->out_error != 0) {
        result->naive = new_values(result->rows.len);
        result->factor = 1;
        ref_sink_gradients(naive, result->naive);
    }
}

// They sum over all the queries, so a sample tells nothing of them.
static void expect_extra_gradient(struct expected *expected, const struct workload *work, int32_t extra,
                                  struct ref_request all_queries) {
    size_t count = ref_extra_elements(&work->input, extra);
    struct expectation *result = add_floats(expected, work, work->input.problem.functions->extras[extra].name,
                                            work->extras[extra].gradient, count, false);
    struct ref_sums sums = {0};
    sums.of_extra[extra] = result->naive = xcalloc(count, sizeof(double));
    ref_extra_gradients(&all_queries, &sums);
    sums.of_extra[extra] = memset(result->exact, 0, count * sizeof(double));
    all_queries.input = &work->input;
    all_queries.precision = REF_EXACT;
    ref_extra_gradients(&all_queries, &sums);
    apply_rule(result, work);
    result->atol = 0x1p-12 * (largest_magnitude(result) + 1);
}

static void expect_gradients(struct expected *expected, const struct workload *work, int threads) {
    const kerf_attn_problem *problem = &work->input.problem;
    struct expectation *dq = add_tensor(expected, work, "dq", &work->args.dq, problem->head_dim, false);
    struct expectation *dk = add_tensor(expected, work, "dk", &work->args.dk, problem->head_dim, true);
    struct expectation *dv = add_tensor(expected, work, "dv", &work->args.dv, problem->head_dim_v, true);
    struct ref_request queries = request_for(dq, work, REF_EXACT, threads);
    struct ref_request keys = request_for(dk, work, REF_EXACT, threads);
    ref_query_gradients(&queries, dq->exact);
    ref_key_gradients(&keys, dk->exact, dv->exact);
    struct ref_input naive = work->input;
    naive.out_error = work->own_out_error;
    queries.input = keys.input = &naive;
    queries.precision = keys.precision = REF_NAIVE;
    ref_query_gradients(&queries, dq->naive);
    ref_key_gradients(&keys, dk->naive, dv->naive);
    apply_rule(dq, work);
    apply_rule(dk, work);
    apply_rule(dv, work);
    if (work->args.dsinks)
        expect_sink_gradients(expected, work, &naive);
    for (int32_t i = 0; i < KERF_MAX_EXTRAS && !work->sampled; i++)
        if (work->extras[i].gradient)
            expect_extra_gradient(expected, work, i, queries);
}

void workload_run_reference_rows(struct workload *work, const row_vec *rows, int threads) {
    const struct ref_input *input = &work->input;
    size_t dim = input->problem.head_dim_v;
    double *out = new_values(rows->len * dim), *lse = new_values(rows->len);
    ref_forward(&(struct ref_request){input, REF_EXACT, rows->items, rows->len, threads}, out, lse);
    for (size_t i = 0; i < rows->len; i++) {
        int64_t offset = ref_query_offset(input, &work->args.out, rows->items[i]);
        elements_store(input->problem.out_dtype, work->args.out.data, offset, out + i * dim, dim);
        work->args.lse[ref_lse_offset(input, rows->items[i])] = (float)lse[i];
    }
    free(out);
    free(lse);
}

void workload_run_reference_forward(struct workload *work, int threads) {
    row_vec rows = workload_all_rows(work, false);
    workload_run_reference_rows(work, &rows, threads);
    vec_release(&rows);
}

void expected_init(struct expected *expected, const struct workload *work, int threads) {
    expected->count = 0;
    if (work->words->backward)
        expect_gradients(expected, work, threads);
    else
        expect_forward(expected, work, threads);
    if (work->words->append)
        expect_appended(expected, work, true);
    if (work->words->append && work->args.v.data != work->args.k.data)
        expect_appended(expected, work, false);
}

void expected_release(struct expected *expected) {
    for (struct expectation *result = expected->results; result < expected->results + expected->count;
         result++) {
        vec_release(&result->rows);
        free(result->exact);
        free(result->naive);
        free(result->offsets);
    }
    expected->count = 0;
}

double expectation_bound(const struct expectation *result) {
    double naive_error = 0;
    for (size_t i = 0; result->naive && i < result->rows.len * result->dim; i++)
        if (isfinite(result->exact[i]))
            naive_error = fmax(naive_error, fabs(result->naive[i] - result->exact[i]));
    return result->atol + result->factor * naive_error;
}

size_t expectation_row_bytes(const struct expectation *result) {
    return result->dim * (result->dtype ? element_size(result->dtype) : sizeof(float));
}

void expectation_decode_row(const struct expectation *result, const void *bytes, double *values) {
    if (result->dtype)
        elements_load(result->dtype, bytes, 0, values, result->dim);
    else
        *values = *(const float *)bytes;
}
