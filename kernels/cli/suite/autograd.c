#include "kernels/cli/suite/autograd.h"

#include <string.h>

#include "common/base/alloc.h"
#include "kernels/cli/suite/cost.h"
#include "kernels/reference/element.h"

static const double MAX_FORWARD_FLOPS = 1e10;
// In roundings: one of the reference's out, and one of the kernel's.
enum { OUT_ROUNDINGS = 2 };

// The gradients of a key need the out of every query that shares its sequence and KV head.
static row_vec queries_of_keys(const struct workload *work) {
    const struct shape *shape = &work->shape;
    int32_t kv_heads = shape->problem.kv_heads, group = shape->problem.heads / kv_heads;
    bool *is_needed = xcalloc((size_t)shape->batch * kv_heads, sizeof *is_needed);
    row_vec keys = rows_to_compare(work, true), queries = {0};
    for (size_t i = 0; i < keys.len; i++) {
        struct ref_row key = keys.items[i];
        bool *needed = &is_needed[(size_t)key.batch * kv_heads + key.head];
        for (int32_t head = key.head * group; !*needed && head < (key.head + 1) * group; head++)
            for (int32_t row = 0; row < shape->lens_q[key.batch]; row++)
                vec_push(&queries, (struct ref_row){key.batch, head, row});
        *needed = true;
    }
    vec_release(&keys);
    free(is_needed);
    return queries;
}

static void run_forward(struct workload *work, int threads) {
    const struct shape *shape = &work->shape;
    row_vec queries = rows_to_compare(work, false),
            more = work->sampled ? queries_of_keys(work) : (row_vec){0};
    double flops = shape_cost(shape, work->words).flops / BACKWARD_FLOPS_FACTOR;
    work->without_key_gradients =
        flops * (double)more.len > MAX_FORWARD_FLOPS * shape->total_q * shape->problem.heads;
    workload_run_reference_rows(work, &queries, threads);
    if (!work->without_key_gradients)
        workload_run_reference_rows(work, &more, threads);
    vec_release(&queries);
    vec_release(&more);
}

static void *own_copy(const struct workload *work, const void *pointer, void **block) {
    const struct buffer *buffer = &work->buffers[workload_buffer_index(work, pointer)];
    *block = xmemdup(buffer->host, buffer->stored);
    return (char *)*block + ((const unsigned char *)pointer - buffer->host);
}

void expected_init_for_autograd(struct expected *expected, const struct workload *work, int threads) {
    struct workload copy = *work;
    void *out, *lse;
    copy.input.args.out.data = copy.args.out.data = own_copy(work, work->args.out.data, &out);
    copy.input.args.lse = copy.args.lse = own_copy(work, work->args.lse, &lse);
    copy.own_out_error = OUT_ROUNDINGS * element_roundoff(work->shape.problem.out_dtype);
    run_forward(&copy, threads);
    expected_init(expected, &copy, threads);
    // The sinks' gradients need every row.
    for (size_t i = 0; work->sampled && i < expected->count; i++)
        if (expected->results[i].dtype == KERF_DTYPE_DEFAULT)
            expected->results[i].rows.len = 0;
    free(out);
    free(lse);
}
