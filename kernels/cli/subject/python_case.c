#include "kernels/cli/subject/python_case.h"

#include <math.h>

#include "common/base/cli.h"
#include "common/base/str.h"
#include "kernels/cli/subject/python_link.h"
#include "kernels/cli/suite/judge.h"
#include "kernels/reference/element.h"

struct type {
    const char *name; // PyTorch's
    size_t size;
};

struct axis {
    int64_t size, stride;
};

struct description {
    const struct workload *work;
    const struct instance *instance;
    bool heads_first;
    json_t *tensors;
};

static const struct type int32 = {"int32", 4}, float32 = {"float32", 4}, boolean = {"bool", 1};

static struct type type_of(kerf_dtype dtype) {
    static const char *const names[] = {
        [KERF_FP16] = "float16", [KERF_BF16] = "bfloat16", [KERF_FP8_E4M3] = "float8_e4m3fn"};
    return (struct type){names[dtype], element_size(dtype)};
}

// `data` points into the workload, or is NULL.
static void add_strided(const struct description *d, const char *name, const void *data, struct type type,
                        const struct axis *axes, size_t count) {
    if (!data)
        return;
    const struct workload *work = d->work;
    size_t index = workload_buffer_index(work, data), guard = d->instance ? d->instance->guard : 0;
    size_t offset = guard + (size_t)((const unsigned char *)data - work->buffers[index].host);
    size_t bytes = work->buffers[index].bytes + 2 * guard;
    json_t *shape = json_array(), *strides = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(shape, json_integer(axes[i].size));
        json_array_append_new(strides, json_integer(axes[i].stride));
    }
    json_object_set_new(d->tensors, name,
                        json_pack("{sI sI sI ss so so}", "storage",
                                  d->instance ? address_json(d->instance->buffers[index] - guard) : 0,
                                  "bytes", (json_int_t)bytes, "offset", (json_int_t)(offset / type.size),
                                  "dtype", type.name, "shape", shape, "strides", strides));
}

static void add_array(const struct description *d, const char *name, const void *data, struct type type,
                      const int64_t *sizes, size_t count) {
    struct axis axes[4];
    int64_t stride = 1;
    for (size_t i = count; i-- > 0; stride *= sizes[i] ? sizes[i] : 1)
        axes[i] = (struct axis){sizes[i], stride};
    add_strided(d, name, data, type, axes, count);
}

#define ADD_ARRAY(d, args, field, type, ...)                                                                 \
    add_array(d, #field, (args)->field, type, (int64_t[]){__VA_ARGS__},                                      \
              sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

// Rows are packed if there is no batch.
struct rows {
    int64_t batch, count, heads;
};

static void add_rows(const struct description *d, const char *name, const kerf_tensor *tensor,
                     kerf_dtype dtype, struct rows rows, int64_t dim) {
    struct axis batch = {rows.batch, tensor->batch_stride}, row = {rows.count, tensor->row_stride};
    struct axis head = {rows.heads, tensor->head_stride};
    bool swapped = d->heads_first && rows.batch;
    struct axis axes[] = {batch, swapped ? head : row, swapped ? row : head, {dim, 1}};
    add_strided(d, name, tensor->data, type_of(dtype), axes + !rows.batch, rows.batch ? 4 : 3);
}

static void add_main_tensors(const struct description *d, const kerf_attn_problem *p,
                             const kerf_attn_args *a) {
    struct rows queries = {a->batch, a->seq_q, p->heads}, fresh = {a->batch, a->seq_new, p->kv_heads};
    struct rows keys = {a->cache_slots ? a->cache_slots : a->batch, p->page_size ? p->page_size : a->seq_k,
                        p->kv_heads};
    if (a->cu_seqlens_q)
        queries = (struct rows){0, a->total_q, p->heads};
    if (a->cu_seqlens_k)
        keys = (struct rows){0, a->total_k, p->kv_heads};
    add_rows(d, "q", &a->q, p->dtype, queries, p->head_dim);
    add_rows(d, "k", &a->k, p->kv_dtype, keys, p->head_dim);
    add_rows(d, "v", &a->v, p->kv_dtype, keys, p->head_dim_v);
    add_rows(d, "out", &a->out, p->out_dtype, queries, p->head_dim_v);
    add_rows(d, "k_new", &a->k_new, p->dtype, fresh, p->head_dim);
    add_rows(d, "v_new", &a->v_new, p->dtype, fresh, p->head_dim_v);
    add_rows(d, "dout", &a->dout, p->dtype, queries, p->head_dim_v);
    add_rows(d, "dq", &a->dq, p->dtype, queries, p->head_dim);
    add_rows(d, "dk", &a->dk, p->dtype, keys, p->head_dim);
    add_rows(d, "dv", &a->dv, p->dtype, keys, p->head_dim_v);
    if (a->dout.data)
        return;
    if (a->cu_seqlens_q)
        ADD_ARRAY(d, a, lse, float32, p->heads, a->total_q);
    else
        ADD_ARRAY(d, a, lse, float32, a->batch, p->heads, a->seq_q);
}

static void add_descale(const struct description *d, const char *name, kerf_head_values values) {
    const struct shape *shape = &d->work->shape;
    struct axis axes[] = {{shape->batch, values.batch_stride}, {shape->problem.kv_heads, values.head_stride}};
    add_strided(d, name, values.data, float32, axes, 2);
}

static int64_t blocks_in(int64_t length, int64_t block) {
    return block ? (length + block - 1) / block : 1;
}

static void add_small_arrays(const struct description *d, const kerf_attn_problem *p,
                             const kerf_attn_args *a) {
    ADD_ARRAY(d, a, cu_seqlens_q, int32, a->batch + 1);
    ADD_ARRAY(d, a, cu_seqlens_k, int32, a->batch + 1);
    ADD_ARRAY(d, a, cache_seqlens, int32, a->batch);
    ADD_ARRAY(d, a, cache_batch_index, int32, a->batch);
    ADD_ARRAY(d, a, cache_leftpad, int32, a->batch);
    ADD_ARRAY(d, a, sinks, float32, p->heads);
    ADD_ARRAY(d, a, dsinks, float32, p->heads);
    ADD_ARRAY(d, a, rotary_cos, type_of(p->dtype), a->rotary_rows, p->rotary_dim / 2);
    ADD_ARRAY(d, a, rotary_sin, type_of(p->dtype), a->rotary_rows, p->rotary_dim / 2);
    if (p->sparse_block_q)
        ADD_ARRAY(d, a, block_mask, boolean, a->batch, p->heads, blocks_in(a->seq_q, p->sparse_block_q),
                  blocks_in(a->seq_k, p->sparse_block_k));
    struct axis table[] = {{a->batch, a->block_table_stride}, {blocks_in(a->seq_k, p->page_size), 1}};
    add_strided(d, "block_table", a->block_table, int32, table, 2);
    bool by_sequence = a->alibi_slopes.batch_stride;
    struct axis slopes[] = {{a->batch, a->alibi_slopes.batch_stride},
                            {p->heads, a->alibi_slopes.head_stride}};
    add_strided(d, "alibi_slopes", a->alibi_slopes.data, float32, slopes + !by_sequence, 1 + by_sequence);
    add_descale(d, "q_descale", a->q_descale);
    add_descale(d, "k_descale", a->k_descale);
    add_descale(d, "v_descale", a->v_descale);
}

json_t *python_case(const struct workload *work, const struct instance *instance,
                    const struct conventions *conventions) {
    const struct attn_case *c = work->words;
    const kerf_attn_problem *problem = &work->input.problem;
    const kerf_attn_args *args = &work->input.args;
    struct description d = {work, instance, conventions->choices[CONVENTION_LAYOUT] == AXES_BHSD,
                            json_object()};
    add_main_tensors(&d, problem, args);
    add_small_arrays(&d, problem, args);
    struct strbuf words = {0};
    case_format(c, &words);
    json_t *result = json_pack(
        "{so so sb sb si si si si si si si si sf sf}", "words", cli_json_string(words.data), "tensors",
        d.tensors, "cache", (problem->features & KERF_ATTN_CACHE) != 0, "top_left",
        conventions->choices[CONVENTION_CAUSAL_CORNER] == CORNER_TOP_LEFT, "seq_q", args->seq_q, "seq_k",
        args->seq_k, "left", c->left, "right", c->right, "chunk", c->chunk, "append", c->append, "block_q",
        c->block_q, "block_k", c->block_k, "scale", c->scale, "softcap", c->softcap);
    strbuf_release(&words);
    return result;
}

static size_t add_image(const struct instance *instance, const struct expectation *result,
                        struct strbuf *images) {
    size_t size = expectation_row_bytes(result) / result->dim;
    size_t count = (instance->work->buffers[result->buffer].bytes + 2 * instance->guard) / size;
    strbuf_reserve(images, count * sizeof(double));
    double *image = (double *)(images->data + images->len);
    for (size_t i = 0; i < count; i++)
        image[i] = NAN;
    for (size_t i = 0; i < result->rows.len * result->dim; i++)
        if (!result->any_where_infinite || !isinf(result->exact[i]))
            image[(instance->guard + result->offsets[i / result->dim]) / size + i % result->dim] =
                result->exact[i];
    strbuf_set_len(images, images->len + count * sizeof(double));
    return count;
}

json_t *python_results(const struct instance *instance, const struct expected *expected, const char *names,
                       struct strbuf *images) {
    static const char appended[] = "appended_";
    json_t *results = json_array();
    for (const struct expectation *result = expected->results; result < expected->results + expected->count;
         result++) {
        // A case that gave no result to find fault with has its first one checked.
        if (names[0] ? !lists_result(names, result->name) : result > expected->results)
            continue;
        const char *tensor = result->name + (str_starts_with(result->name, appended) ? strlen(appended) : 0);
        json_int_t elements = (json_int_t)add_image(instance, result, images);
        json_array_append_new(results, json_pack("{ss ss sI sf sf}", "name", result->name, "tensor", tensor,
                                                 "elements", elements, "atol", expectation_bound(result),
                                                 "rtol", result->rtol));
    }
    return results;
}
