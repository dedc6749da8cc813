#include "kernels/cli/suite/shape.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "common/base/str.h"
#include "common/base/vec.h"
#include "kernels/cli/suite/card.h"
#include "kernels/cli/suite/functions.h"
#include "kernels/reference/reference.h"

enum { DEFAULT_BATCH = 2, DEFAULT_LENGTH = 128, MAX_BATCH = 1 << 20, MAX_LENGTH = 1 << 28, MLA_DIM_V = 512 };

typedef VEC(int32_t) length_vec;

// An item is [COUNTx]LOW[..HIGH].
static bool add_lengths(char *item, struct rng *rng, length_vec *lengths) {
    int64_t count = 1, low, high;
    char *times = strchr(item, 'x');
    if (times) {
        *times = '\0';
        if (!str_to_int(item, 1, MAX_BATCH, &count))
            return false;
        item = times + 1;
    }
    char *dots = strstr(item, "..");
    if (dots)
        *dots = '\0';
    if (!str_to_int(item, 0, MAX_LENGTH, &low) || !str_to_int(dots ? dots + 2 : item, low, MAX_LENGTH, &high))
        return false;
    while (count--)
        vec_push(lengths, (int32_t)(low + rng_below(rng, high - low + 1)));
    return true;
}

static bool parse_lengths(const char *key, const char *text, int seed, length_vec *lengths,
                          struct error *error) {
    struct rng rng = {seed};
    char *items = xstrdup(text), *rest = NULL;
    bool ok = true;
    for (char *item = strtok_r(items, ",", &rest); ok && item; item = strtok_r(NULL, ",", &rest))
        ok = add_lengths(item, &rng, lengths);
    free(items);
    return ok || error_set(error, "%s is a list such as 5,0,3x64,1..200, not '%s'", key, text);
}

// Gives every sequence a length, with `added` more if it was listed, and finds their bound and their total.
static bool settle_lengths(const char *key, length_vec *lengths, int32_t batch, int32_t added, int32_t *bound,
                           int32_t *total, struct error *error) {
    if (lengths->len && lengths->len != (size_t)batch)
        return error_set(error, "%s lists %zu lengths for a batch of %d", key, lengths->len, batch);
    for (size_t i = 0; i < lengths->len; i++)
        lengths->items[i] += added;
    while (lengths->len < (size_t)batch)
        vec_push(lengths, *bound < 0 ? DEFAULT_LENGTH : *bound);
    int64_t sum = 0;
    int32_t longest = 0;
    for (size_t i = 0; i < lengths->len; i++) {
        if (lengths->items[i] < added)
            return error_set(error, "append=%d does not fit in seq_k=%d", added, lengths->items[i]);
        sum += lengths->items[i];
        longest = lengths->items[i] > longest ? lengths->items[i] : longest;
    }
    if (*bound >= 0 && longest > *bound)
        return error_set(error, "%s reaches %d, past its bound of %d", key, longest, *bound);
    if (sum > INT32_MAX)
        return error_set(error, "the batch has more than 2^31 rows");
    *bound = *bound < 0 ? longest : *bound;
    *total = (int32_t)sum;
    return true;
}

static bool has_cache(const struct attn_case *c) {
    return c->cache || c->page || c->slots || c->leftpad || c->append || c->no_lens;
}

static bool resolve_lengths(struct shape *shape, const struct attn_case *c, struct error *error) {
    length_vec q = {0}, k = {0};
    bool ok = parse_lengths("lens_q", c->lens_q, c->seed, &q, error) &&
              parse_lengths("lens_k", c->lens_k, c->seed, &k, error);
    size_t listed = q.len ? q.len : k.len;
    shape->batch = c->batch ? c->batch : listed ? (int32_t)listed : DEFAULT_BATCH;
    shape->seq_q = c->seq_q;
    shape->seq_k = c->seq_k;
    ok = ok && (shape->batch <= MAX_BATCH || error_set(error, "batch is over %d", MAX_BATCH)) &&
         settle_lengths("lens_q", &q, shape->batch, 0, &shape->seq_q, &shape->total_q, error) &&
         settle_lengths("lens_k", &k, shape->batch, c->append, &shape->seq_k, &shape->total_k, error);
    int64_t unused = (int64_t)c->unused * shape->batch;
    ok = ok && (unused + shape->total_q + shape->total_k <= INT32_MAX || !unused ||
                error_set(error, "the batch has more than 2^31 rows"));
    shape->total_q += ok && c->lens_q[0] ? (int32_t)unused : 0;
    shape->total_k += ok && c->lens_k[0] && !has_cache(c) ? (int32_t)unused : 0;
    shape->lens_q = q.items;
    shape->lens_k = k.items;
    return ok;
}

static uint64_t features_of(const struct attn_case *c) {
    bool cache = has_cache(c);
    const struct {
        bool on;
        uint64_t feature;
    } features[] = {
        {c->causal, KERF_ATTN_CAUSAL},
        {c->lens_q[0], KERF_ATTN_VARLEN_Q},
        {c->lens_k[0] && !cache, KERF_ATTN_VARLEN_K},
        {c->alibi, KERF_ATTN_ALIBI},
        {c->sinks, KERF_ATTN_SINKS},
        {cache, KERF_ATTN_CACHE},
        {c->append, KERF_ATTN_APPEND},
        {c->sparse == SELECT_INDICES, KERF_ATTN_BLOCK_INDICES},
        {c->sparse == SELECT_MASK, KERF_ATTN_BLOCK_MASK},
        {c->backward, KERF_ATTN_BACKWARD},
        {c->deterministic, KERF_ATTN_DETERMINISTIC},
        {c->rotary_interleaved, KERF_ATTN_ROTARY_INTERLEAVED},
        {c->layout == LAYOUT_UNALIGNED, KERF_ATTN_ANY_STRIDES},
        {c->unused, KERF_ATTN_SEQUSED},
        {c->qv, KERF_ATTN_QV},
        {c->page && c->leftpad, KERF_ATTN_PADDED_PAGES},
        {c->packed_append, KERF_ATTN_VARLEN_NEW},
    };
    uint64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        bits |= features[i].on ? features[i].feature : 0;
    return bits;
}

static int32_t planned_size(const struct attn_case *c, int32_t size) {
    return c->headroom ? 2 * size + 3 : size ? size : 1;
}

static void describe_problem(struct shape *shape, const struct attn_case *c) {
    kerf_attn_problem *problem = &shape->problem;
    *problem = (kerf_attn_problem)KERF_ATTN_PROBLEM_INIT;
    problem->features = features_of(c);
    problem->dtype = c->dtype ? (kerf_dtype)c->dtype : KERF_BF16;
    problem->kv_dtype = c->kv_dtype ? (kerf_dtype)c->kv_dtype : problem->dtype;
    problem->out_dtype = problem->dtype == KERF_FP8_E4M3 ? KERF_BF16 : problem->dtype;
    if (c->out_dtype)
        problem->out_dtype = (kerf_dtype)c->out_dtype;
    problem->qkv_layout = c->layout == LAYOUT_PACKED        ? KERF_QKV_PACKED
                          : c->layout == LAYOUT_INTERLEAVED ? KERF_QKV_PACKED_INTERLEAVED
                                                            : KERF_QKV_SEPARATE;
    problem->max_batch = planned_size(c, shape->batch);
    problem->max_seq_q = planned_size(c, shape->seq_q);
    problem->max_seq_k = planned_size(c, shape->seq_k);
    if (problem->features & KERF_ATTN_VARLEN_Q)
        problem->max_total_q = c->headroom ? 0 : shape->total_q;
    if (problem->features & KERF_ATTN_VARLEN_K)
        problem->max_total_k = c->headroom ? 0 : shape->total_k;
    problem->heads = c->heads;
    problem->kv_heads = c->kv_heads ? c->kv_heads : c->heads;
    problem->head_dim = c->dim;
    problem->head_dim_v = c->dim_v ? c->dim_v : c->dim == REF_MAX_DIM ? MLA_DIM_V : c->dim;
    problem->window_left = c->left;
    problem->window_right = c->right;
    problem->chunk = c->chunk;
    problem->page_size = c->page;
    problem->sparse_block_k = c->sparse ? c->block_k : 0;
    problem->sparse_block_q = c->block_q;
    problem->rotary_dim = c->rotary;
    problem->scale = (float)c->scale;
    problem->softcap = (float)c->softcap;
    problem->dropout = (float)c->dropout;
    problem->functions = case_functions(c);
}

int32_t left_padding(const struct attn_case *c, int32_t batch) {
    return c->leftpad ? c->leftpad + batch : 0;
}

int32_t appended_keys(const struct attn_case *c, int32_t batch) {
    return c->packed_append ? c->append * (2 - batch % 3) / 2 : c->append;
}

int32_t pages_used(const struct shape *shape, const struct attn_case *c, int32_t batch) {
    return (left_padding(c, batch) + shape->lens_k[batch] + c->page - 1) / c->page;
}

static int64_t slots_needed(const struct shape *shape, const struct attn_case *c) {
    int64_t pages = 0;
    for (int32_t i = 0; i < shape->batch; i++)
        pages += c->page ? pages_used(shape, c, i) : 1;
    return pages;
}

static bool padding_fits(const struct shape *shape, int leftpad) {
    for (int32_t i = 0; i < shape->batch; i++)
        if (leftpad > shape->seq_k - shape->lens_k[i] - i)
            return false;
    return true;
}

static bool check_shape(const struct shape *shape, const struct attn_case *c, struct error *error) {
    const kerf_attn_problem *problem = &shape->problem;
    if (problem->heads % problem->kv_heads)
        return error_set(error, "kv_heads=%d does not divide heads=%d", problem->kv_heads, problem->heads);
    if (c->dim % 8 || c->dim > REF_MAX_DIM || c->dim_v % 8 || c->dim_v > REF_MAX_DIM)
        return error_set(error, "dim and dim_v are multiples of 8 up to %d", REF_MAX_DIM);
    if (c->rotary && (!c->append || c->rotary % 2 || c->rotary > c->dim))
        return error_set(error, "rotary needs append, and an even number of columns up to dim");
    if (c->keep < 0 || c->keep > 1 || c->dropout < 0 || c->dropout >= 1)
        return error_set(error, "keep is from 0 to 1, and dropout from 0 to below 1");
    if (c->streams > CARD_STREAMS || c->graph + (c->streams > 1) + (c->repeat > 1) > 1)
        return error_set(error, "a case takes one of graph, streams (up to %d) and repeat", CARD_STREAMS);
    if (c->no_lens && c->lens_k[0])
        return error_set(error, "no_lens contradicts lens_k");
    if (c->slots && c->slots < slots_needed(shape, c))
        return error_set(error, "slots=%d is too few for these sequences", c->slots);
    if (c->leftpad && !padding_fits(shape, c->leftpad))
        return error_set(error, "leftpad needs a seq_k with room for it beside lens_k");
    if (c->unused && !(problem->features & (KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K)))
        return error_set(error, "unused needs packed sequences");
    if ((c->packed_append && !c->append) || (c->rotary_lens && !c->rotary))
        return error_set(error, "packed_append needs append, and rotary_lens needs rotary");
    if (c->qv && c->backward)
        return error_set(error, "qv has no gradients");
    if (c->block_q && c->sparse != SELECT_MASK)
        return error_set(error, "block_q needs sparse=mask");
    if (c->backward && ((problem->features & KERF_ATTN_CACHE) || c->no_lse))
        return error_set(error, "backward needs lse, and takes no cache");
    if (problem->qkv_layout == KERF_QKV_SEPARATE)
        return true;
    if (shape->seq_q != shape->seq_k || !str_equal(c->lens_q, c->lens_k) ||
        problem->kv_dtype != problem->dtype || (problem->features & KERF_ATTN_CACHE))
        return error_set(error, "one QKV tensor needs the same lengths and type for q and k, and no cache");
    if (c->layout == LAYOUT_INTERLEAVED && (problem->kv_heads != c->heads || problem->head_dim_v != c->dim))
        return error_set(error, "layout=interleaved needs kv_heads = heads and dim_v = dim");
    return true;
}

bool shape_init(struct shape *shape, const struct attn_case *c, struct error *error) {
    *shape = (struct shape){0};
    if (resolve_lengths(shape, c, error)) {
        describe_problem(shape, c);
        if (check_shape(shape, c, error))
            return true;
    }
    shape_release(shape);
    return false;
}

void shape_release(struct shape *shape) {
    free(shape->lens_q);
    free(shape->lens_k);
    shape->lens_q = shape->lens_k = NULL;
}

char *join_tunings(const char *first, const char *second) {
    second = second ? second : "";
    return xformat("%s%s%s", first, first[0] && second[0] ? "," : "", second);
}

bool case_add_tuning(struct attn_case *c, const char *tuning, struct error *error) {
    char *joined = join_tunings(c->tuning, tuning);
    for (char *space = joined; (space = strpbrk(space, " \t\r\n"));)
        *space = ',';
    bool fits = snprintf(c->tuning, sizeof c->tuning, "%s", joined) < (int)sizeof c->tuning;
    free(joined);
    return fits || error_set(error, "the tuning is longer than %d characters", CASE_TEXT_SIZE - 1);
}

int32_t kept_blocks(const struct attn_case *c, int32_t blocks) {
    return (int32_t)ceil(c->keep * blocks - 1e-9);
}

kerf_attn_problem forward_problem_of(kerf_attn_problem problem) {
    problem.features &= ~(uint64_t)(KERF_ATTN_BACKWARD | KERF_ATTN_DETERMINISTIC);
    problem.tuning = NULL;
    return problem;
}
