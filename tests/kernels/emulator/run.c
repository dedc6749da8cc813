#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/vec.h"
#include "kernels/host/plan.h"
#include "kernels/host/status.h"
#include "kernels/reference/element.h"
#include "tests/kernels/emulator/emulator.h"
#include "tests/kernels/emulator/functions.h"

typedef VEC(struct ref_row) row_vec;

// The library's kerf_attn_run(), renamed by the build. It validates, and its launches go nowhere.
kerf_status validating_run(const kerf_attn_plan *plan, const kerf_attn_args *args, void *workspace,
                           size_t workspace_bytes, struct CUstream_st *stream);

// The bugs strike only causal problems with more than 40 keys, so that there is something to shrink to.
static bool has_bug(const struct ref_input *call, const char *name) {
    const char *bug = getenv("KERF_EMULATED_BUG");
    return bug && str_equal(bug, name) && (call->problem.features & KERF_ATTN_CAUSAL) &&
           call->args.seq_k > 40;
}

static row_vec list_rows(const struct ref_input *call, bool keys, bool only_appended) {
    row_vec rows = {0};
    for (int32_t b = 0; b < call->args.batch; b++) {
        int32_t length = keys ? ref_key_count(call, b) : ref_query_count(call, b);
        for (int32_t head = 0; head < (keys ? call->problem.kv_heads : call->problem.heads); head++)
            for (int32_t row = only_appended ? length - ref_appended_count(call, b) : 0; row < length; row++)
                vec_push(&rows, (struct ref_row){b, head, row});
    }
    return rows;
}

static double *new_values(size_t rows, size_t dim) {
    return xcalloc(rows * dim + 1, sizeof(double));
}

// Frees the values.
static void store(const struct ref_input *call, const kerf_tensor *tensor, const row_vec *rows, bool keys,
                  double *values, size_t dim) {
    for (size_t i = 0; i < rows->len; i++) {
        int64_t offset = (keys ? ref_key_offset : ref_query_offset)(call, tensor, rows->items[i]);
        elements_store(call->problem.out_dtype, tensor->data, offset, values + i * dim, dim);
    }
    free(values);
}

static void append(const struct ref_input *call) {
    const kerf_attn_problem *problem = &call->problem;
    const kerf_tensor *k = &call->args.k, *v = &call->args.v;
    row_vec rows = list_rows(call, true, true);
    double values[REF_MAX_DIM];
    for (struct ref_row *row = rows.items; row && row < rows.items + rows.len; row++) {
        ref_stored_value(call, *row, values);
        elements_store(problem->kv_dtype, v->data, ref_key_offset(call, v, *row), values,
                       problem->head_dim_v);
        ref_stored_key(call, *row, values);
        elements_store(problem->kv_dtype, k->data, ref_key_offset(call, k, *row), values, problem->head_dim);
    }
    vec_release(&rows);
}

static void forward(const struct ref_input *call) {
    static int runs;
    size_t dim = call->problem.head_dim_v;
    row_vec rows = list_rows(call, false, false);
    double *out = new_values(rows.len, dim), *lse = new_values(rows.len, 1);
    ref_forward(&(struct ref_request){call, REF_EXACT, rows.items, rows.len, 1}, out, lse);
    for (size_t i = 0; call->args.lse && i < rows.len; i++)
        call->args.lse[ref_lse_offset(call, rows.items[i])] = (float)lse[i];
    if (has_bug(call, "unsteady") && ++runs == 3)
        out[0] *= 1.01;
    rows.len -= rows.len && has_bug(call, "unwritten_row");
    store(call, &call->args.out, &rows, false, out, dim);
    free(lse);
    vec_release(&rows);
}

static void store_extra_gradients(const struct ref_input *call, const row_vec *queries) {
    for (int32_t i = 0; i < KERF_MAX_EXTRAS; i++) {
        if (!call->extras[i].gradient)
            continue;
        struct ref_sums sums = {0};
        sums.of_extra[i] = new_values(ref_extra_elements(call, i), 1);
        ref_extra_gradients(&(struct ref_request){call, REF_EXACT, queries->items, queries->len, 1}, &sums);
        for (size_t place = ref_extra_elements(call, i); place--;)
            call->extras[i].gradient[place] = (float)sums.of_extra[i][place];
        free(sums.of_extra[i]);
    }
}

static void backward(const struct ref_input *call) {
    size_t dim = call->problem.head_dim, dim_v = call->problem.head_dim_v;
    row_vec queries = list_rows(call, false, false), keys = list_rows(call, true, false);
    double *dq = new_values(queries.len, dim), *dk = new_values(keys.len, dim),
           *dv = new_values(keys.len, dim_v);
    ref_query_gradients(&(struct ref_request){call, REF_EXACT, queries.items, queries.len, 1}, dq);
    ref_key_gradients(&(struct ref_request){call, REF_EXACT, keys.items, keys.len, 1}, dk, dv);
    store(call, &call->args.dq, &queries, false, dq, dim);
    store(call, &call->args.dk, &keys, true, dk, dim);
    store(call, &call->args.dv, &keys, true, dv, dim_v);
    if (call->args.dsinks) {
        double *dsinks = new_values(call->problem.heads, 1);
        ref_sink_gradients(call, dsinks);
        for (int32_t head = 0; head < call->problem.heads; head++)
            call->args.dsinks[head] = (float)dsinks[head];
        free(dsinks);
    }
    store_extra_gradients(call, &queries);
    vec_release(&queries);
    vec_release(&keys);
}

// Before the sequences' own rows are written.
static void clear_packed(const struct ref_input *call, const kerf_tensor *tensor, bool keys, int dim) {
    if (!(call->problem.features & (keys ? KERF_ATTN_VARLEN_K : KERF_ATTN_VARLEN_Q)))
        return;
    for (int64_t row = 0; row < (keys ? call->args.total_k : call->args.total_q); row++)
        for (int64_t head = 0; head < (keys ? call->problem.kv_heads : call->problem.heads); head++)
            memset((uint16_t *)tensor->data + row * tensor->row_stride + head * tensor->head_stride, 0,
                   dim * sizeof(uint16_t));
}

static void clear_results(const struct ref_input *call) {
    const kerf_attn_problem *problem = &call->problem;
    if (problem->features & KERF_ATTN_BACKWARD) {
        clear_packed(call, &call->args.dq, false, problem->head_dim);
        clear_packed(call, &call->args.dk, true, problem->head_dim);
        clear_packed(call, &call->args.dv, true, problem->head_dim_v);
        return;
    }
    clear_packed(call, &call->args.out, false, problem->head_dim_v);
    for (int64_t i = 0; call->args.lse && i < (int64_t)problem->heads * call->args.total_q; i++)
        call->args.lse[i] = -INFINITY;
}

void emulator_execute(const struct ref_input *call) {
    struct ref_input done = *call;
    if (has_bug(call, "mask")) {
        done.problem.features &= ~(uint64_t)KERF_ATTN_CAUSAL;
        done.problem.window_right = 1;
    }
    while (has_bug(call, "hang"))
        pause();
    if (has_bug(call, "fault"))
        emulator_lose_context();
    if (has_bug(call, "stray_write"))
        ((char *)call->args.out.data)[-2] = 0;
    if (has_bug(call, "changed_input"))
        ((char *)call->args.k.data)[0] ^= 1;
    if (call->problem.features & KERF_ATTN_CLEAR_UNUSED_ROWS)
        clear_results(call);
    (call->problem.features & KERF_ATTN_BACKWARD ? backward : forward)(&done);
    append(call);
}

kerf_status kerf_attn_run(const kerf_attn_plan *plan, const kerf_attn_args *args, void *workspace,
                          size_t workspace_bytes, struct CUstream_st *stream) {
    kerf_status status = validating_run(plan, args, workspace, workspace_bytes, stream);
    // kerf-attn repro swaps the driver for one that only records.
    if (status == KERF_OK && driver.cuCtxSynchronize) {
        struct ref_input call;
        kerf_attn_args whole = {0}; // those of an older header are shorter
        memcpy(&whole, args, args->size < sizeof whole ? args->size : sizeof whole);
        ref_input_init(&call, &plan->problem, &whole);
        if (!emulator_add_functions(&call, thread_error()))
            return KERF_COMPILE_FAILED;
        emulator_submit(&call);
    }
    return status;
}
