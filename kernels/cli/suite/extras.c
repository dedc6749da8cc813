#include "kernels/cli/suite/extras.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kernels/reference/element.h"

static void *add_array(struct workload *work, const char *name, size_t count, size_t item_size) {
    return workload_add_buffer(work, name, count * item_size, count * item_size)->host;
}

static void shuffle(struct rng *rng, int32_t *values, size_t count) {
    for (size_t i = count; i > 1; i--) {
        size_t other = rng_below(rng, i);
        int32_t value = values[i - 1];
        values[i - 1] = values[other];
        values[other] = value;
    }
}

static int32_t *permutation(struct rng *rng, int32_t count) {
    int32_t *values = xcalloc((size_t)count + 1, sizeof *values);
    for (int32_t i = 0; i < count; i++)
        values[i] = i;
    shuffle(rng, values, count);
    return values;
}

static int32_t blocks_in(int32_t length, int32_t block) {
    return (length + block - 1) / block;
}

static const int32_t *add_starts(struct workload *work, const char *name, const int32_t *lengths) {
    int32_t *starts = add_array(work, name, work->shape.batch + 1, sizeof *starts);
    starts[0] = 0;
    for (int32_t b = 0; b < work->shape.batch; b++)
        starts[b + 1] = starts[b] + lengths[b] + work->words->unused;
    return starts;
}

static const int32_t *add_used(struct workload *work, const char *name, const int32_t *lengths) {
    size_t batch = work->shape.batch;
    if (!work->words->unused)
        return NULL;
    return memcpy(add_array(work, name, batch, sizeof *lengths), lengths, batch * sizeof *lengths);
}

static void add_new_starts(struct workload *work) {
    int32_t batch = work->shape.batch,
            *starts = add_array(work, "cu_seqlens_k_new", batch + 1, sizeof *starts);
    starts[0] = 0;
    for (int32_t b = 0; b < batch; b++)
        starts[b + 1] = starts[b] + appended_keys(work->words, b);
    work->args.cu_seqlens_k_new = starts;
    work->args.total_new = starts[batch];
}

// Entries past a sequence's length hold what servers leave there: -1, a stale page, or rubbish.
static void add_block_table(struct workload *work) {
    const struct shape *shape = &work->shape;
    int32_t page = work->words->page, columns = blocks_in(shape->seq_k, page), used = 0;
    for (int32_t b = 0; b < shape->batch; b++)
        used += pages_used(shape, work->words, b);
    int32_t slots = work->args.cache_slots = work->words->slots ? work->words->slots : used + 1;
    int64_t stride = columns + (work->words->layout == LAYOUT_PADDED ? 3 : 0);
    int32_t *table = add_array(work, "block_table", shape->batch * stride, sizeof *table);
    int32_t *pages = permutation(&work->rng, slots), *next = pages;
    const int32_t unused[] = {-1, pages[slots - 1], INT32_MAX};
    for (int32_t b = 0; b < shape->batch; b++)
        for (int32_t i = 0; i < columns; i++)
            table[b * stride + i] = i < pages_used(shape, work->words, b) ? *next++ : unused[(b + i) % 3];
    free(pages);
    work->args.block_table = table;
    work->args.block_table_stride = stride == columns ? 0 : stride;
}

static void add_cache(struct workload *work) {
    const struct attn_case *c = work->words;
    int32_t batch = work->shape.batch;
    int32_t *padding = c->leftpad ? add_array(work, "cache_leftpad", batch, sizeof *padding) : NULL;
    for (int32_t b = 0; padding && b < batch; b++)
        padding[b] = left_padding(c, b);
    work->args.cache_leftpad = padding;
    if (!c->no_lens) {
        int32_t *lengths = add_array(work, "cache_seqlens", batch, sizeof *lengths);
        for (int32_t b = 0; b < batch; b++)
            lengths[b] = left_padding(c, b) + work->shape.lens_k[b] - appended_keys(c, b);
        work->args.cache_seqlens = lengths;
    }
    if (c->packed_append)
        add_new_starts(work);
    if (c->page) {
        add_block_table(work);
    } else if (c->slots) {
        int32_t *slots = permutation(&work->rng, c->slots);
        void *index = add_array(work, "cache_batch_index", batch, sizeof *slots);
        work->args.cache_batch_index = memcpy(index, slots, batch * sizeof *slots);
        work->args.cache_slots = c->slots;
        free(slots);
    }
}

static void add_rotary(struct workload *work) {
    int32_t pairs = work->words->rotary / 2, rows = work->shape.seq_k + work->shape.seq_q;
    kerf_dtype dtype = work->shape.problem.dtype;
    void *cosines = add_array(work, "rotary_cos", (size_t)rows * pairs, element_size(dtype));
    void *sines = add_array(work, "rotary_sin", (size_t)rows * pairs, element_size(dtype));
    for (int64_t i = 0; i < (int64_t)rows * pairs; i++) {
        double angle = 2 * M_PI * rng_unit(&work->rng), cosine = cos(angle), sine = sin(angle);
        elements_store(dtype, cosines, i, &cosine, 1);
        elements_store(dtype, sines, i, &sine, 1);
    }
    work->args.rotary_cos = cosines;
    work->args.rotary_sin = sines;
    work->args.rotary_rows = rows;
    if (!work->words->rotary_lens)
        return;
    int32_t *positions = add_array(work, "rotary_seqlens", work->shape.batch, sizeof *positions);
    for (int32_t b = 0; b < work->shape.batch; b++)
        positions[b] = (work->shape.lens_k[b] - appended_keys(work->words, b)) / 2;
    work->args.rotary_seqlens = positions;
}

// Writes one selection's blocks in random order, and returns how many there are.
static int32_t choose_blocks(struct workload *work, int32_t batch, size_t line, int32_t *chosen) {
    const struct attn_case *c = work->words;
    int32_t live = blocks_in(work->shape.lens_k[batch], c->block_k);
    int32_t count = c->untidy && line == 1 ? 0 : kept_blocks(c, live);
    int32_t *order = permutation(&work->rng, live);
    memcpy(chosen, order, count * sizeof *order);
    free(order);
    if (c->untidy && live < blocks_in(work->shape.seq_k, c->block_k))
        chosen[count++] = live;
    return count;
}

static void add_block_indices(struct workload *work) {
    enum { UNTIDY_ROOM = 5 };
    const struct attn_case *c = work->words;
    int32_t kv_heads = work->shape.problem.kv_heads, blocks = blocks_in(work->shape.seq_k, c->block_k);
    size_t lines = (size_t)work->shape.batch * kv_heads;
    size_t columns = kept_blocks(c, blocks) + (c->untidy ? UNTIDY_ROOM : 0);
    columns += !columns;
    int32_t *indices = add_array(work, "block_indices", lines * columns, sizeof *indices);
    for (size_t line = 0; line < lines; line++) {
        int32_t *chosen = indices + line * columns;
        int32_t count = choose_blocks(work, (int32_t)(line / kv_heads), line, chosen);
        if (c->untidy) {
            chosen[count] = INT32_MIN;
            chosen[count + 1] = line % 2 ? INT32_MAX : blocks + 1;
            shuffle(&work->rng, chosen, columns);
        }
    }
    work->args.block_indices = indices;
    work->args.max_selected = (int64_t)columns;
}

static void add_block_mask(struct workload *work) {
    const struct attn_case *c = work->words;
    const struct shape *shape = &work->shape;
    size_t columns = blocks_in(shape->seq_k, c->block_k);
    size_t lines =
        c->block_q ? (size_t)c->heads * blocks_in(shape->seq_q, c->block_q) : (size_t)shape->problem.kv_heads;
    uint8_t *mask = add_array(work, "block_mask", shape->batch * lines * columns, 1);
    int32_t *chosen = xcalloc(columns + 1, sizeof *chosen);
    memset(mask, 0, shape->batch * lines * columns);
    for (size_t line = 0; line < shape->batch * lines; line++)
        for (int32_t i = choose_blocks(work, (int32_t)(line / lines), line, chosen); i-- > 0;)
            mask[line * columns + chosen[i]] = 1;
    free(chosen);
    work->args.block_mask = mask;
}

static float *add_uniform(struct workload *work, const char *name, size_t count, double low, double high) {
    float *values = add_array(work, name, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(low + (high - low) * rng_unit(&work->rng));
    return values;
}

// An odd seed gives one value a head, for the whole batch.
static kerf_head_values add_head_values(struct workload *work, const char *name, int32_t heads, double low,
                                        double high) {
    bool shared = work->words->seed % 2;
    size_t count = (size_t)(shared ? 1 : work->shape.batch) * heads;
    return (kerf_head_values){add_uniform(work, name, count, low, high), shared ? 0 : heads, 1};
}

static kerf_head_values add_descale(struct workload *work, const char *name) {
    return add_head_values(work, name, work->shape.problem.kv_heads, 0.5 / FP8_GAIN, 1.5 / FP8_GAIN);
}

void workload_add_extras(struct workload *work) {
    const struct attn_case *c = work->words;
    const kerf_attn_problem *problem = &work->shape.problem;
    kerf_attn_args *args = &work->args;
    if (problem->features & KERF_ATTN_VARLEN_Q) {
        args->cu_seqlens_q = add_starts(work, "cu_seqlens_q", work->shape.lens_q);
        args->seqused_q = add_used(work, "seqused_q", work->shape.lens_q);
    }
    if (problem->features & KERF_ATTN_VARLEN_K) {
        args->cu_seqlens_k = add_starts(work, "cu_seqlens_k", work->shape.lens_k);
        args->seqused_k = add_used(work, "seqused_k", work->shape.lens_k);
    }
    if (problem->features & KERF_ATTN_CACHE)
        add_cache(work);
    if (c->rotary)
        add_rotary(work);
    if (c->sparse == SELECT_INDICES)
        add_block_indices(work);
    if (c->sparse == SELECT_MASK)
        add_block_mask(work);
    if (c->alibi)
        args->alibi_slopes = add_head_values(work, "alibi_slopes", c->heads, 0.002, 0.2);
    if (c->sinks)
        args->sinks = add_uniform(work, "sinks", c->heads, -1, 6);
    if (problem->dtype == KERF_FP8_E4M3)
        args->q_descale = add_descale(work, "q_descale");
    if (problem->kv_dtype == KERF_FP8_E4M3) {
        args->k_descale = add_descale(work, "k_descale");
        args->v_descale = add_descale(work, "v_descale");
    }
    if (c->dropout > 0) {
        args->dropout_seed = rng_next(&work->rng);
        args->dropout_offset = 4 * rng_below(&work->rng, 1000);
    }
    if (c->dropout > 0 && c->graph) {
        uint64_t *state = add_array(work, "dropout_state", 2, sizeof *state);
        state[0] = rng_next(&work->rng);
        state[1] = 4 * rng_below(&work->rng, 1000);
        args->dropout_state = state;
    }
}
