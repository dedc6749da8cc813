#include "kernels/cli/suite/workload.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kernels/cli/suite/cost.h"
#include "kernels/cli/suite/extras.h"
#include "kernels/cli/suite/functions.h"
#include "kernels/reference/element.h"

// The pattern's length is 16 times a prime, so that no stride brings the same rows back soon.
enum { PERIOD = 16 * 65537, HUGE_ELEMENTS = 6 << 20 };

static const double MAX_UNSAMPLED_FLOPS = 1.5e9, MAX_TENSOR_ELEMENTS = 0x1p37, MAX_TABLE_ENTRIES = 0x1p28;

struct extent {
    int64_t outer, rows, heads, dim;
};

// Values are mean + gain * N(0, 1), with the gain growing `ramp` times along a sequence.
struct distribution {
    double mean, gain, ramp;
};

struct buffer *workload_add_buffer(struct workload *work, const char *name, size_t bytes, size_t stored) {
    if (work->buffer_count == MAX_BUFFERS)
        BUG("too many buffers");
    struct buffer *buffer = &work->buffers[work->buffer_count++];
    *buffer = (struct buffer){.name = name, .bytes = bytes, .stored = stored, .host = xmalloc(stored + 1)};
    memset(buffer->host, POISON, stored + 1);
    return buffer;
}

size_t workload_buffer_index(const struct workload *work, const void *pointer) {
    for (size_t i = 0; i < work->buffer_count; i++)
        if ((uintptr_t)pointer - (uintptr_t)work->buffers[i].host <= work->buffers[i].stored)
            return i;
    BUG("a pointer leads into no buffer");
}

row_vec workload_all_rows(const struct workload *work, bool keys) {
    const struct shape *shape = &work->shape;
    row_vec rows = {0};
    for (int32_t b = 0; b < shape->batch; b++)
        for (int32_t head = 0; head < (keys ? shape->problem.kv_heads : shape->problem.heads); head++)
            for (int32_t row = 0; row < (keys ? shape->lens_k : shape->lens_q)[b]; row++)
                vec_push(&rows, (struct ref_row){b, head, row});
    return rows;
}

static struct extent query_extent(const struct workload *work, int64_t dim) {
    const struct shape *shape = &work->shape;
    if (shape->problem.features & KERF_ATTN_VARLEN_Q)
        return (struct extent){1, shape->total_q, shape->problem.heads, dim};
    return (struct extent){shape->batch, shape->seq_q, shape->problem.heads, dim};
}

static struct extent key_extent(const struct workload *work, int64_t dim) {
    const struct shape *shape = &work->shape;
    if (shape->problem.features & KERF_ATTN_VARLEN_K)
        return (struct extent){1, shape->total_k, shape->problem.kv_heads, dim};
    return (struct extent){work->args.cache_slots ? work->args.cache_slots : shape->batch,
                           work->words->page ? work->words->page : shape->seq_k, shape->problem.kv_heads,
                           dim};
}

static kerf_tensor strides_for(enum case_layout layout, struct extent e) {
    int64_t rows = e.rows ? e.rows : 1, row = e.heads * e.dim;
    switch (layout) {
    case LAYOUT_BHSD:
        return (kerf_tensor){NULL, rows * row, e.dim, rows * e.dim};
    case LAYOUT_SBHD:
        return (kerf_tensor){NULL, row, e.outer * row, e.dim};
    case LAYOUT_PADDED:
        row = (e.heads + 1) * (e.dim + 16);
        return (kerf_tensor){NULL, (rows + 3) * row, row, e.dim + 16};
    case LAYOUT_UNALIGNED:
        row = e.heads * (e.dim + 1) + 2;
        return (kerf_tensor){NULL, rows * row + 5, row, e.dim + 1};
    case LAYOUT_FAR:
        return (kerf_tensor){NULL, rows * row + ((1LL << 28) / (e.outer > 1 ? e.outer - 1 : 1) + 16) * 16,
                             row, e.dim};
    default:
        return (kerf_tensor){NULL, rows * row, row, e.dim};
    }
}

static double span_of(enum case_layout layout, struct extent e) {
    kerf_tensor strides = strides_for(layout, e);
    if (!e.rows)
        return 0;
    return (double)(e.outer - 1) * (double)strides.batch_stride +
           (double)(e.rows - 1) * (double)strides.row_stride +
           (double)((e.heads - 1) * strides.head_stride + e.dim);
}

// The sum of four uniform numbers: close enough to normal, and quick.
static double random_normal(struct rng *rng) {
    uint64_t bits = rng_next(rng);
    uint32_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum - 2 * 0xffff) * (1.7320508075688772 / 0x10000);
}

static void store_random(struct workload *work, kerf_dtype dtype, void *base, int64_t offset, size_t count,
                         struct distribution spread) {
    double values[REF_MAX_DIM], factor = dtype == KERF_FP8_E4M3 ? FP8_GAIN : 1;
    for (size_t done = 0, step; done < count; done += step) {
        step = count - done < REF_MAX_DIM ? count - done : REF_MAX_DIM;
        for (size_t i = 0; i < step; i++)
            values[i] = factor * (spread.mean + spread.gain * random_normal(&work->rng));
        elements_store(dtype, base, offset + (int64_t)done, values, step);
    }
}

enum role {
    ROLE_INPUT,  // repeats a pattern when the workload is huge
    ROLE_WHOLE,  // an input that the host always keeps all of
    ROLE_OUTPUT, // is not kept on the host when the workload is huge
};

static kerf_tensor add_tensor(struct workload *work, const char *name, kerf_dtype dtype, struct extent extent,
                              enum role role) {
    enum case_layout layout = work->words->layout;
    // Three tensors past 2^32 elements are enough to test, and fit on more cards than eight.
    if (layout == LAYOUT_FAR && (role == ROLE_WHOLE || (work->words->backward && role == ROLE_OUTPUT)))
        layout = LAYOUT_BSHD;
    size_t size = element_size(dtype), lead = layout == LAYOUT_UNALIGNED ? 1 : 0;
    size_t bytes = (lead + (size_t)span_of(layout, extent)) * size, stored = bytes;
    if (work->huge && role != ROLE_WHOLE) {
        // A row that starts within the pattern runs on past its end.
        size_t pattern = (lead + PERIOD + extent.heads * extent.dim) * size;
        stored = role == ROLE_OUTPUT ? lead * size : pattern < bytes ? pattern : bytes;
    }
    struct buffer *buffer = workload_add_buffer(work, name, bytes, stored);
    buffer->is_output = role == ROLE_OUTPUT;
    buffer->period = role == ROLE_INPUT && stored < bytes ? PERIOD * size : 0;
    kerf_tensor tensor = strides_for(layout, extent);
    tensor.data = buffer->host + lead * size;
    return tensor;
}

static void fill_pattern(struct workload *work, const kerf_tensor *tensor, kerf_dtype dtype,
                         struct distribution spread) {
    struct buffer *buffer = &work->buffers[workload_buffer_index(work, tensor->data)];
    size_t fresh = buffer->period ? buffer->period : buffer->stored;
    store_random(work, dtype, buffer->host, 0, fresh / element_size(dtype), spread);
    for (size_t i = fresh; i < buffer->stored; i++)
        buffer->host[i] = buffer->host[i - fresh];
}

static void fill_tensor(struct workload *work, const kerf_tensor *tensor, kerf_dtype dtype, int dim,
                        bool keys, struct distribution spread) {
    if (work->huge) {
        fill_pattern(work, tensor, dtype, spread);
        return;
    }
    row_vec rows = workload_all_rows(work, keys);
    for (size_t i = 0; i < rows.len; i++) {
        struct ref_row at = rows.items[i];
        struct distribution here = spread;
        int32_t length = (keys ? work->shape.lens_k : work->shape.lens_q)[at.batch];
        if (keys && at.row >= length - appended_keys(work->words, at.batch))
            continue;
        here.gain *= 1 + (spread.ramp - 1) * at.row / length;
        int64_t offset = (keys ? ref_key_offset : ref_query_offset)(&work->input, tensor, at);
        store_random(work, dtype, tensor->data, offset, dim, here);
    }
    vec_release(&rows);
}

static kerf_tensor add_appended(struct workload *work, const char *name, int dim) {
    const kerf_attn_problem *problem = &work->shape.problem;
    struct extent extent = {work->shape.batch, work->words->append, problem->kv_heads, dim};
    if (work->words->packed_append)
        extent = (struct extent){1, work->args.total_new, problem->kv_heads, dim};
    kerf_tensor tensor = add_tensor(work, name, problem->dtype, extent, ROLE_WHOLE);
    for (int64_t b = 0; b < extent.outer; b++)
        for (int64_t row = 0; row < extent.rows; row++)
            for (int64_t head = 0; head < extent.heads; head++)
                store_random(work, problem->dtype, tensor.data,
                             b * tensor.batch_stride + row * tensor.row_stride + head * tensor.head_stride,
                             dim, (struct distribution){0, 1, 1});
    return tensor;
}

static bool is_latent(const struct workload *work) {
    return work->shape.problem.head_dim == REF_MAX_DIM;
}

static void add_qkv(struct workload *work) {
    const kerf_attn_problem *problem = &work->shape.problem;
    kerf_attn_args *args = &work->args;
    int dim = problem->head_dim, dim_v = problem->head_dim_v;
    if (problem->qkv_layout != KERF_QKV_SEPARATE) {
        struct extent extent = query_extent(work, problem->heads * dim + problem->kv_heads * (dim + dim_v));
        extent.heads = 1;
        args->q = add_tensor(work, "qkv", problem->dtype, extent, ROLE_INPUT);
        args->q.head_stride = 0;
        return;
    }
    args->q = add_tensor(work, "q", problem->dtype, query_extent(work, dim), ROLE_INPUT);
    if (work->words->qv)
        args->qv = add_tensor(work, "qv", problem->dtype, query_extent(work, dim_v), ROLE_INPUT);
    args->v = args->k = add_tensor(work, "k", problem->kv_dtype, key_extent(work, dim), ROLE_INPUT);
    if (!is_latent(work))
        args->v = add_tensor(work, "v", problem->kv_dtype, key_extent(work, dim_v), ROLE_INPUT);
    if (work->words->append) {
        args->k_new = add_appended(work, "k_new", dim);
        args->v_new = is_latent(work) ? args->k_new : add_appended(work, "v_new", dim_v);
    }
}

float *workload_add_floats(struct workload *work, const char *name, size_t count, bool is_output) {
    size_t bytes = count * sizeof(float);
    struct buffer *buffer = workload_add_buffer(work, name, bytes, bytes);
    buffer->is_output = is_output;
    return (float *)buffer->host;
}

static void add_results(struct workload *work) {
    const kerf_attn_problem *problem = &work->shape.problem;
    kerf_attn_args *args = &work->args;
    bool backward = work->words->backward;
    struct extent out = query_extent(work, problem->head_dim_v);
    args->out = add_tensor(work, "out", problem->out_dtype, out, backward ? ROLE_WHOLE : ROLE_OUTPUT);
    if (!work->words->no_lse)
        args->lse = workload_add_floats(work, "lse", out.outer * out.rows * out.heads, !backward);
    if (!backward)
        return;
    args->dout = add_tensor(work, "dout", problem->dtype, out, ROLE_INPUT);
    args->dq = add_tensor(work, "dq", problem->dtype, query_extent(work, problem->head_dim), ROLE_OUTPUT);
    args->dk = add_tensor(work, "dk", problem->dtype, key_extent(work, problem->head_dim), ROLE_OUTPUT);
    args->dv = add_tensor(work, "dv", problem->dtype, key_extent(work, problem->head_dim_v), ROLE_OUTPUT);
    if (work->words->sinks)
        args->dsinks = workload_add_floats(work, "dsinks", problem->heads, true);
}

static void fill_inputs(struct workload *work) {
    const struct attn_case *c = work->words;
    const kerf_attn_problem *problem = &work->input.problem;
    const kerf_attn_args *args = &work->input.args;
    fill_tensor(work, &args->q, problem->dtype, problem->head_dim, false,
                (struct distribution){0, c->q_gain, 1});
    if (c->backward || c->qv)
        fill_tensor(work, c->qv ? &args->qv : &args->dout, problem->dtype, problem->head_dim_v, false,
                    (struct distribution){0, 1, 1});
    if (work->huge && problem->qkv_layout != KERF_QKV_SEPARATE)
        return;
    fill_tensor(work, &args->k, problem->kv_dtype, problem->head_dim, true,
                (struct distribution){0, 1, c->k_ramp});
    if (!is_latent(work))
        fill_tensor(work, &args->v, problem->kv_dtype, problem->head_dim_v, true,
                    (struct distribution){c->v_mean, 1, 1});
}

static double key_rows(const struct shape *shape, const struct attn_case *c) {
    if (c->slots)
        return (double)c->slots * (c->page ? c->page : shape->seq_k);
    bool packed = c->page || (shape->problem.features & KERF_ATTN_VARLEN_K);
    return packed ? shape->total_k + (double)shape->batch * c->page : (double)shape->batch * shape->seq_k;
}

static bool is_huge(const struct shape *shape, const struct attn_case *c) {
    double rows = fmax((double)shape->total_q * c->heads, key_rows(shape, c) * shape->problem.kv_heads);
    return c->layout == LAYOUT_FAR || rows * c->dim > HUGE_ELEMENTS;
}

bool shape_needs_sampling(const struct shape *shape, const struct attn_case *c) {
    return is_huge(shape, c) || shape_cost(shape, c).flops > MAX_UNSAMPLED_FLOPS;
}

// Keeps a slip of the keyboard from asking for all the memory there is.
static bool check_size(const struct workload *work, struct error *error) {
    const struct attn_case *c = work->words;
    const struct shape *shape = &work->shape;
    double lines = (double)shape->batch * c->heads, rows = shape->total_q + (double)shape->batch * c->append;
    double query_blocks = c->block_q ? ceil((double)shape->seq_q / c->block_q) : 1;
    double entries = fmax(rows * c->heads, lines);
    if (c->sparse)
        entries = fmax(entries, lines * query_blocks * shape->seq_k / c->block_k);
    if (c->score == SCORE_HOLED)
        entries = fmax(entries, (double)c->heads * shape->seq_q * shape->seq_k);
    if (c->mask || c->score)
        entries = fmax(entries, fmax(shape->batch, c->heads) * ((double)shape->seq_q + shape->seq_k));
    if (c->page)
        entries = fmax(entries, (double)shape->batch * shape->seq_k / c->page);
    return (key_rows(shape, c) * shape->problem.kv_heads * c->dim <= MAX_TENSOR_ELEMENTS &&
            entries <= MAX_TABLE_ENTRIES) ||
           error_set(error, "its tensors are too large to make");
}

bool workload_init(struct workload *work, const struct attn_case *c, bool sample, struct error *error) {
    *work = (struct workload){.words = c, .args = KERF_ATTN_ARGS_INIT, .rng = {c->seed}};
    const struct shape *shape = &work->shape;
    if (!shape_init(&work->shape, c, error) || !check_size(work, error)) {
        workload_release(work);
        return false;
    }
    kerf_attn_args *args = &work->args;
    args->batch = shape->batch;
    args->seq_q = shape->seq_q;
    args->seq_k = shape->seq_k;
    args->total_q = shape->problem.features & KERF_ATTN_VARLEN_Q ? shape->total_q : 0;
    args->total_k = shape->problem.features & KERF_ATTN_VARLEN_K ? shape->total_k : 0;
    args->seq_new = c->packed_append ? 0 : c->append;
    workload_add_extras(work);
    workload_add_function_extras(work);

    work->huge = is_huge(shape, c);
    work->sampled = sample || shape_needs_sampling(shape, c);
    add_qkv(work);
    add_results(work);
    ref_input_init(&work->input, &shape->problem, args);
    work->input.functions = case_reference_functions(c);
    work->input.period = work->huge ? PERIOD : 0;
    fill_inputs(work);
    return true;
}

void workload_release(struct workload *work) {
    for (size_t i = 0; i < work->buffer_count; i++)
        free(work->buffers[i].host);
    work->buffer_count = 0;
    shape_release(&work->shape);
}
