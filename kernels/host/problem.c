#include "kernels/host/problem.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "kernels/device/shared/choices.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/functions/functions.h"

enum { KNOWN_FEATURES = 2 * KERF_ATTN_VARLEN_NEW - 1, MAX_HEADS = 65535, MAX_STRUCT_BYTES = 1 << 16 };

// Where the struct ended in its first release; every later one is longer.
#define FIRST_PROBLEM_SIZE (offsetof(kerf_attn_problem, tuning) + sizeof(const char *))

bool sized_struct_copy(void *to, size_t to_size, size_t first_size, const void *from, const char *name,
                       struct error *error) {
    if (!from)
        return error_set(error, "%s is NULL", name);
    size_t size = *(const size_t *)from;
    if (size < first_size || size > MAX_STRUCT_BYTES)
        return error_set(error, "%s.size is %zu; start from the struct's _INIT macro", name, size);
    for (size_t i = to_size; i < size; i++)
        if (((const char *)from)[i])
            return error_set(error, "%s uses fields that Kerf " KERF_VERSION " does not know", name);
    memset(to, 0, to_size);
    memcpy(to, from, size < to_size ? size : to_size);
    *(size_t *)to = to_size;
    return true;
}

static int32_t default_total(int32_t batch, int32_t seq) {
    int64_t total = (int64_t)batch * seq;
    return total < INT32_MAX ? (int32_t)total : INT32_MAX;
}

static void fill_defaults(kerf_attn_problem *p) {
    if (!p->kv_dtype)
        p->kv_dtype = p->dtype;
    if (!p->out_dtype)
        p->out_dtype = p->dtype == KERF_FP8_E4M3 ? KERF_BF16 : p->dtype;
    if (!p->kv_heads)
        p->kv_heads = p->heads;
    if (!p->head_dim_v)
        p->head_dim_v = p->head_dim;
    if (!p->max_total_q)
        p->max_total_q = default_total(p->max_batch, p->max_seq_q);
    if (!p->max_total_k)
        p->max_total_k = default_total(p->max_batch, p->max_seq_k);
    if (p->scale == 0 && p->head_dim > 0)
        p->scale = 1 / sqrtf((float)p->head_dim + (problem_has(p, KERF_ATTN_QV) ? (float)p->head_dim_v : 0));
    if (p->page_size || problem_has(p, KERF_ATTN_APPEND))
        p->features |= KERF_ATTN_CACHE;
}

static bool check_ranges(const kerf_attn_problem *p, struct error *error) {
#define RANGE(field, low, high)                                                                              \
    { #field, (int)p->field, low, high }
    const struct {
        const char *name;
        int value, low, high;
    } ranges[] = {
        RANGE(dtype, KERF_FP16, KERF_FP8_E4M3),
        RANGE(kv_dtype, KERF_FP16, KERF_FP8_E4M3),
        RANGE(out_dtype, KERF_FP16, KERF_BF16),
        RANGE(qkv_layout, KERF_QKV_SEPARATE, KERF_QKV_PACKED_INTERLEAVED),
        RANGE(max_batch, 0, MAX_SEQUENCE),
        RANGE(max_seq_q, 0, MAX_SEQUENCE),
        RANGE(max_seq_k, 0, MAX_SEQUENCE),
        RANGE(max_total_q, 0, INT32_MAX),
        RANGE(max_total_k, 0, INT32_MAX),
        RANGE(heads, 1, MAX_HEADS),
        RANGE(kv_heads, 1, MAX_HEADS),
        RANGE(head_dim, 1, INT32_MAX),
        RANGE(head_dim_v, 1, INT32_MAX),
        RANGE(window_left, -1, INT32_MAX),
        RANGE(window_right, -1, INT32_MAX),
        RANGE(chunk, 0, INT32_MAX),
        RANGE(page_size, 0, MAX_SEQUENCE),
        RANGE(sparse_block_k, 0, MAX_SEQUENCE),
        RANGE(sparse_block_q, 0, MAX_SEQUENCE),
        RANGE(rotary_dim, 0, p->head_dim),
        RANGE(device, -1, INT32_MAX),
    };
#undef RANGE
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (ranges[i].value < ranges[i].low || ranges[i].value > ranges[i].high)
            return error_set(error, "%s is %d, but must be from %d to %d", ranges[i].name, ranges[i].value,
                             ranges[i].low, ranges[i].high);
    if (!(p->scale > 0 && isfinite(p->scale)))
        return error_set(error, "scale is %g, but must be positive and finite", p->scale);
    if (!(p->softcap >= 0 && isfinite(p->softcap)))
        return error_set(error, "softcap is %g, but must be finite and not negative", p->softcap);
    if (!(p->dropout >= 0 && p->dropout < 1))
        return error_set(error, "dropout is %g, but must be at least 0 and less than 1", p->dropout);
    if (p->features & ~(uint64_t)KNOWN_FEATURES)
        return error_set(error, "features has the unknown bits 0x%" PRIx64,
                         p->features & ~(uint64_t)KNOWN_FEATURES);
    return p->heads % p->kv_heads == 0 ||
           error_set(error, "heads (%d) is not a multiple of kv_heads (%d)", p->heads, p->kv_heads);
}

static bool check_combinations(const kerf_attn_problem *p, struct error *error) {
    bool cache = problem_has(p, KERF_ATTN_CACHE), packed = p->qkv_layout != KERF_QKV_SEPARATE;
    bool indices = problem_has(p, KERF_ATTN_BLOCK_INDICES), mask = problem_has(p, KERF_ATTN_BLOCK_MASK);
    const struct {
        bool broken;
        const char *rule;
    } rules[] = {
        {p->kv_dtype != p->dtype && p->kv_dtype != KERF_FP8_E4M3, "kv_dtype must be dtype or FP8"},
        {p->out_dtype != p->dtype && p->dtype != KERF_FP8_E4M3,
         "out_dtype may differ from dtype only for FP8"},
        {cache && problem_has(p, KERF_ATTN_VARLEN_K),
         "features: a cache has cache_seqlens, so KERF_ATTN_VARLEN_K does not apply"},
        {indices && mask, "features: choose one of KERF_ATTN_BLOCK_INDICES and KERF_ATTN_BLOCK_MASK"},
        {(indices || mask) != (p->sparse_block_k > 0) && !classifies_blocks(p),
         "sparse_block_k must be set with KERF_ATTN_BLOCK_INDICES or KERF_ATTN_BLOCK_MASK, and only then"},
        {p->sparse_block_q && !mask && !(classifies_blocks(p) && p->sparse_block_k),
         "sparse_block_q needs KERF_ATTN_BLOCK_MASK"},
        {p->rotary_dim && !problem_has(p, KERF_ATTN_APPEND), "rotary_dim needs KERF_ATTN_APPEND"},
        {problem_has(p, KERF_ATTN_SEQUSED) && !problem_has(p, KERF_ATTN_VARLEN_Q | KERF_ATTN_VARLEN_K),
         "features: KERF_ATTN_SEQUSED needs KERF_ATTN_VARLEN_Q or KERF_ATTN_VARLEN_K"},
        {problem_has(p, KERF_ATTN_PADDED_PAGES) && !p->page_size,
         "features: KERF_ATTN_PADDED_PAGES needs a page_size"},
        {problem_has(p, KERF_ATTN_VARLEN_NEW) && !problem_has(p, KERF_ATTN_APPEND),
         "features: KERF_ATTN_VARLEN_NEW needs KERF_ATTN_APPEND"},
        {p->rotary_dim % 2 != 0, "rotary_dim must be even"},
        {packed && (cache || p->kv_dtype != p->dtype),
         "qkv_layout: a cache cannot be packed with the queries"},
        {packed && p->head_dim_v != p->head_dim, "qkv_layout: packing needs head_dim_v to equal head_dim"},
        {packed && problem_has(p, KERF_ATTN_VARLEN_Q) != problem_has(p, KERF_ATTN_VARLEN_K),
         "qkv_layout: packing needs both or neither of KERF_ATTN_VARLEN_Q and KERF_ATTN_VARLEN_K"},
        {p->qkv_layout == KERF_QKV_PACKED_INTERLEAVED && p->kv_heads != p->heads,
         "qkv_layout: interleaving needs kv_heads to equal heads"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].broken)
            return error_set(error, "%s", rules[i].rule);
    return true;
}

static bool check_head_dim(const kerf_attn_problem *p, const char *name, int dim, struct error *error) {
    int multiple = p->kv_dtype == KERF_FP8_E4M3 ? 16 : 8;
    bool mla = p->head_dim == 576 && p->head_dim_v == 512;
    return mla || (dim % multiple == 0 && dim <= MAX_HEAD_DIM) ||
           error_set(error, "%s is %d, but must be a multiple of %d up to %d (MLA decode takes 576 with 512)",
                     name, dim, multiple, MAX_HEAD_DIM);
}

kerf_status problem_normalize(const kerf_attn_problem *given, kerf_attn_problem *problem,
                              struct error *error) {
    kerf_attn_problem p;
    if (!sized_struct_copy(&p, sizeof p, FIRST_PROBLEM_SIZE, given, "problem", error))
        return KERF_INVALID_ARGUMENT;
    fill_defaults(&p);
    if (!check_ranges(&p, error) || !functions_normalize(&p, error) || !check_combinations(&p, error) ||
        (classifies_blocks(&p) && !classify_choose_blocks(&p, error)))
        return KERF_INVALID_ARGUMENT;
    if (!check_head_dim(&p, "head_dim", p.head_dim, error) ||
        !check_head_dim(&p, "head_dim_v", p.head_dim_v, error))
        return KERF_UNSUPPORTED;
    if (problem_has(&p, KERF_ATTN_CAUSAL))
        p.window_right = 0;
    *problem = p;
    return KERF_OK;
}
