#include "kernels/reference/operands.h"

#include "kernels/reference/element.h"

double head_value_or(kerf_head_values values, int32_t batch, int32_t head, double otherwise) {
    return values.data ? values.data[batch * values.batch_stride + head * values.head_stride] : otherwise;
}

static int64_t wrap(const struct ref_input *input, int64_t offset) {
    return input->period ? offset % input->period : offset;
}

static void multiply(double *values, int count, double factor) {
    if (factor != 1)
        for (int i = 0; i < count; i++)
            values[i] *= factor;
}

static int32_t cached_key_count(const struct ref_input *input, int32_t batch) {
    return ref_key_count(input, batch) - ref_appended_count(input, batch);
}

// `row` counts from the first appended key.
static void rotate(const struct ref_input *input, int32_t batch, int64_t row, double *values) {
    const int32_t *given = input->args.rotary_seqlens;
    int64_t position =
        row + (given ? given[batch] : ref_left_padding(input, batch) + cached_key_count(input, batch));
    const kerf_attn_problem *problem = &input->problem;
    int pairs = problem->rotary_dim / 2;
    bool interleaved = problem->features & KERF_ATTN_ROTARY_INTERLEAVED;
    double cos[REF_MAX_DIM / 2], sin[REF_MAX_DIM / 2];
    elements_load(problem->dtype, input->args.rotary_cos, position * pairs, cos, pairs);
    elements_load(problem->dtype, input->args.rotary_sin, position * pairs, sin, pairs);
    for (int i = 0; i < pairs; i++) {
        int first = interleaved ? 2 * i : i, second = interleaved ? 2 * i + 1 : i + pairs;
        double x = values[first], y = values[second];
        values[first] = x * cos[i] - y * sin[i];
        values[second] = x * sin[i] + y * cos[i];
    }
}

// As in FlashAttention, queries without a mask all sit at the first appended position.
static int32_t rotary_position(const struct ref_input *input, struct ref_row query) {
    const kerf_attn_problem *problem = &input->problem;
    bool masked = (problem->features & KERF_ATTN_CAUSAL) || problem->window_left >= 0 ||
                  problem->window_right >= 0 || problem->chunk;
    return masked ? query.row : 0;
}

void load_query(const struct ref_input *input, struct ref_row query, double *values) {
    const kerf_attn_problem *problem = &input->problem;
    const kerf_attn_args *args = &input->args;
    int64_t offset = wrap(input, ref_query_offset(input, &args->q, query));
    elements_load(problem->dtype, args->q.data, offset, values, problem->head_dim);
    if (problem->rotary_dim) {
        rotate(input, query.batch, rotary_position(input, query), values);
        elements_round(problem->dtype, values, problem->rotary_dim);
    }
    int32_t kv_head = query.head / (problem->heads / problem->kv_heads);
    multiply(values, problem->head_dim, head_value_or(args->q_descale, query.batch, kv_head, 1));
}

void load_qv(const struct ref_input *input, struct ref_row query, double *values) {
    int64_t offset = wrap(input, ref_query_offset(input, &input->args.qv, query));
    elements_load(input->problem.dtype, input->args.qv.data, offset, values, input->problem.head_dim_v);
}

void load_out_gradient(const struct ref_input *input, struct ref_row query, double *values) {
    int64_t offset = wrap(input, ref_query_offset(input, &input->args.dout, query));
    elements_load(input->problem.dtype, input->args.dout.data, offset, values, input->problem.head_dim_v);
}

static void load_stored(const struct ref_input *input, bool is_key, struct ref_row key, double *values) {
    const kerf_attn_problem *problem = &input->problem;
    const kerf_attn_args *args = &input->args;
    int dim = is_key ? problem->head_dim : problem->head_dim_v;
    int32_t new_row = key.row - cached_key_count(input, key.batch);
    if (new_row < 0) {
        const kerf_tensor *cache = is_key ? &args->k : &args->v;
        int64_t offset = wrap(input, ref_key_offset(input, cache, key));
        elements_load(problem->kv_dtype, cache->data, offset, values, dim);
        return;
    }
    const kerf_tensor *fresh = is_key ? &args->k_new : &args->v_new;
    int64_t first = args->cu_seqlens_k_new ? args->cu_seqlens_k_new[key.batch] * fresh->row_stride
                                           : key.batch * fresh->batch_stride;
    int64_t offset = first + new_row * fresh->row_stride + key.head * fresh->head_stride;
    elements_load(problem->dtype, fresh->data, offset, values, dim);
    if (is_key && problem->rotary_dim)
        rotate(input, key.batch, new_row, values);
    if (problem->kv_dtype != problem->dtype) {
        kerf_head_values descale = is_key ? args->k_descale : args->v_descale;
        multiply(values, dim, 1 / head_value_or(descale, key.batch, key.head, 1));
    }
    elements_round(problem->kv_dtype, values, dim);
}

void ref_stored_key(const struct ref_input *input, struct ref_row key, double *values) {
    load_stored(input, true, key, values);
}

void ref_stored_value(const struct ref_input *input, struct ref_row key, double *values) {
    load_stored(input, false, key, values);
}

void load_key(const struct ref_input *input, struct ref_row key, double *values) {
    ref_stored_key(input, key, values);
    multiply(values, input->problem.head_dim, head_value_or(input->args.k_descale, key.batch, key.head, 1));
}

void load_value(const struct ref_input *input, struct ref_row key, double *values) {
    ref_stored_value(input, key, values);
    multiply(values, input->problem.head_dim_v, head_value_or(input->args.v_descale, key.batch, key.head, 1));
}
