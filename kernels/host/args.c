#include "kernels/host/args.h"

#include <string.h>

#include "common/base/alloc.h"
#include "kernels/device/shared/arithmetic.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/functions/extras.h"
#include "kernels/host/problem.h"
#include "kernels/host/spec.h"

// Where the struct ended in its first release; every later one is longer.
#define FIRST_ARGS_SIZE (offsetof(kerf_attn_args, dsinks) + sizeof(float *))

enum { MAX_TENSORS = 11, FAST_ALIGNMENT = 16 };
static const int64_t MAX_FAST_STRIDE_BYTES = (1LL << 40) - 1;

// A tensor that the problem uses, with the sizes of its three outer dimensions.
struct view {
    const char *name;
    kerf_tensor *tensor;
    int element_bytes;
    int slots, rows, heads;
};

static size_t list_views(const kerf_attn_problem *p, kerf_attn_args *a, struct view *views) {
    bool packed_q = problem_has(p, KERF_ATTN_VARLEN_Q), packed_k = problem_has(p, KERF_ATTN_VARLEN_K);
    int q_slots = packed_q ? a->batch > 0 : a->batch, q_rows = packed_q ? a->total_q : a->seq_q;
    int k_slots = packed_k ? a->batch > 0 : a->cache_slots;
    int k_rows = packed_k ? a->total_k : p->page_size ? p->page_size : a->seq_k;
    int bytes = dtype_bytes((int)p->dtype), kv_bytes = dtype_bytes((int)p->kv_dtype);
    size_t count = 0;
    views[count++] = (struct view){"q", &a->q, bytes, q_slots, q_rows, p->heads};
    views[count++] = (struct view){"k", &a->k, kv_bytes, k_slots, k_rows, p->kv_heads};
    views[count++] = (struct view){"v", &a->v, kv_bytes, k_slots, k_rows, p->kv_heads};
    views[count++] = (struct view){"out", &a->out, 2, q_slots, q_rows, p->heads};
    if (problem_has(p, KERF_ATTN_APPEND)) {
        bool packed = problem_has(p, KERF_ATTN_VARLEN_NEW);
        int slots = packed ? a->batch > 0 : a->batch, rows = packed ? (int)a->total_new : a->seq_new;
        views[count++] = (struct view){"k_new", &a->k_new, bytes, slots, rows, p->kv_heads};
        views[count++] = (struct view){"v_new", &a->v_new, bytes, slots, rows, p->kv_heads};
    }
    if (problem_has(p, KERF_ATTN_QV))
        views[count++] = (struct view){"qv", &a->qv, bytes, q_slots, q_rows, p->heads};
    if (problem_has(p, KERF_ATTN_BACKWARD)) {
        views[count++] = (struct view){"dout", &a->dout, 2, q_slots, q_rows, p->heads};
        views[count++] = (struct view){"dq", &a->dq, 2, q_slots, q_rows, p->heads};
        views[count++] = (struct view){"dk", &a->dk, 2, k_slots, k_rows, p->kv_heads};
        views[count++] = (struct view){"dv", &a->dv, 2, k_slots, k_rows, p->kv_heads};
    }
    return count;
}

static void unpack_qkv(const kerf_attn_problem *p, kerf_attn_args *a) {
    bool interleaved = p->qkv_layout == KERF_QKV_PACKED_INTERLEAVED;
    size_t head_bytes = (size_t)p->head_dim * (size_t)dtype_bytes((int)p->dtype);
    a->q.head_stride = (int64_t)p->head_dim * (interleaved ? 3 : 1);
    a->k = a->v = a->q;
    if (!a->q.data)
        return;
    a->k.data = (char *)a->q.data + head_bytes * (size_t)(interleaved ? 1 : p->heads);
    a->v.data = (char *)a->k.data + head_bytes * (size_t)(interleaved ? 1 : p->kv_heads);
}

static int mask_heads(const kerf_attn_problem *p) {
    return p->sparse_block_q ? p->heads : p->kv_heads;
}

static bool copy_with_defaults(const kerf_attn_problem *p, const kerf_attn_args *given, kerf_attn_args *a,
                               struct error *error) {
    if (!sized_struct_copy(a, sizeof *a, FIRST_ARGS_SIZE, given, "args", error))
        return false;
    if (p->qkv_layout != KERF_QKV_SEPARATE)
        unpack_qkv(p, a);
    if (!a->cache_slots && !p->page_size)
        a->cache_slots = a->batch;
    if (classifies_blocks(p))
        classify_size_mask(p, a);
    if (!a->block_mask_batch)
        a->block_mask_batch = a->batch;
    if (!a->block_mask_heads)
        a->block_mask_heads = mask_heads(p);
    if (!a->block_table_stride && p->page_size)
        a->block_table_stride = ceil_div(a->seq_k, p->page_size);
    return true;
}

static bool is_empty(const struct view *view) {
    return view->slots <= 0 || view->rows <= 0;
}

static bool stride_is_fast(int64_t stride, int size, int element_bytes) {
    return size == 1 || (stride >= 0 && stride <= MAX_FAST_STRIDE_BYTES / element_bytes &&
                         stride * element_bytes % FAST_ALIGNMENT == 0);
}

static bool is_fast(const struct view *view) {
    const kerf_tensor *t = view->tensor;
    return is_empty(view) || ((uintptr_t)t->data % FAST_ALIGNMENT == 0 &&
                              stride_is_fast(t->batch_stride, view->slots, view->element_bytes) &&
                              stride_is_fast(t->row_stride, view->rows, view->element_bytes) &&
                              stride_is_fast(t->head_stride, view->heads, view->element_bytes));
}

uint64_t kerf_attn_stride_features(const kerf_attn_problem *problem, const kerf_attn_args *args) {
    kerf_attn_problem p;
    kerf_attn_args a;
    if (problem_normalize(problem, &p, NULL) != KERF_OK || !copy_with_defaults(&p, args, &a, NULL))
        return 0; // planning or running will say what is wrong
    struct view views[MAX_TENSORS];
    for (size_t i = list_views(&p, &a, views); i--;)
        if (!is_fast(&views[i]))
            return KERF_ATTN_ANY_STRIDES;
    return 0;
}

static bool check_tensors(const kerf_attn_problem *p, kerf_attn_args *a, struct error *error) {
    struct view views[MAX_TENSORS];
    size_t count = list_views(p, a, views);
    for (const struct view *view = views; view < views + count; view++) {
        kerf_tensor *tensor = view->tensor;
        if (!tensor->data && !is_empty(view))
            return error_set(error, "%s.data is NULL", view->name);
        if ((uintptr_t)tensor->data % (unsigned)view->element_bytes)
            return error_set(error, "%s.data is not aligned to its type", view->name);
        if (!is_fast(view) && !problem_has(p, KERF_ATTN_ANY_STRIDES))
            return error_set(error,
                             "%s has an address or stride that is negative or not a multiple of 16 bytes; "
                             "plan with KERF_ATTN_ANY_STRIDES",
                             view->name);
        // A stride that is never stepped may hold anything, and TMA would reject it.
        tensor->batch_stride *= view->slots > 1;
        tensor->row_stride *= view->rows > 1;
        tensor->head_stride *= view->heads > 1;
    }
    return true;
}

static bool check_sizes(const kerf_attn_problem *p, const kerf_attn_args *a, struct error *error) {
    const struct {
        const char *name, *bound_name;
        int64_t value, bound;
    } sizes[] = {
        {"batch", "the plan's max_batch", a->batch, p->max_batch},
        {"seq_q", "the plan's max_seq_q", a->seq_q, p->max_seq_q},
        {"seq_k", "the plan's max_seq_k", a->seq_k, p->max_seq_k},
        {"total_q", "the plan's max_total_q", a->total_q, p->max_total_q},
        {"total_k", "the plan's max_total_k", a->total_k, p->max_total_k},
        {"seq_new", "seq_k", a->seq_new, a->seq_k},
        {"total_new", "the largest int", a->total_new, INT32_MAX},
        {"cache_slots", "the largest int", a->cache_slots, INT32_MAX},
        {"max_selected", "the longest sequence", a->max_selected, MAX_SEQUENCE},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i].value < 0 || sizes[i].value > sizes[i].bound)
            return error_set(error, "%s is %lld, but must be from 0 to %s, %lld", sizes[i].name,
                             (long long)sizes[i].value, sizes[i].bound_name, (long long)sizes[i].bound);
    if (p->page_size && a->batch && a->seq_k && !a->cache_slots)
        return error_set(error, "cache_slots must give the number of pages");
    if (!p->page_size && !a->cache_batch_index && a->cache_slots < a->batch)
        return error_set(error, "cache_slots (%d) is less than batch (%d)", a->cache_slots, a->batch);
    if (p->qkv_layout != KERF_QKV_SEPARATE && (a->seq_q != a->seq_k || a->total_q != a->total_k))
        return error_set(error, "seq_k and total_k must equal seq_q and total_q when QKV is packed");
    if (a->block_mask_batch != 1 && a->block_mask_batch != a->batch)
        return error_set(error, "block_mask_batch is %d, but must be 1 or %d", a->block_mask_batch, a->batch);
    if (a->block_mask_heads != 1 && a->block_mask_heads != mask_heads(p))
        return error_set(error, "block_mask_heads is %d, but must be 1 or %d", a->block_mask_heads,
                         mask_heads(p));
    if (a->seq_new && problem_has(p, KERF_ATTN_VARLEN_NEW))
        return error_set(error, "seq_new is %d, but must be 0 with KERF_ATTN_VARLEN_NEW", a->seq_new);
    if (p->rotary_dim && a->rotary_rows < a->seq_k)
        return error_set(error, "rotary_rows (%d) is less than seq_k (%d)", a->rotary_rows, a->seq_k);
    return true;
}

static bool check_arrays(const kerf_attn_problem *p, const kerf_attn_args *a, struct error *error) {
    bool cache = problem_has(p, KERF_ATTN_CACHE), backward = problem_has(p, KERF_ATTN_BACKWARD);
    bool sequences = a->batch > 0, keys = sequences && a->seq_k > 0, used = problem_has(p, KERF_ATTN_SEQUSED);
    bool queries = sequences && (problem_has(p, KERF_ATTN_VARLEN_Q) ? a->total_q : a->seq_q) > 0;
#define ARRAY(field, allowed, needed, alignment, feature)                                                    \
    { #field, a->field, allowed, needed, alignment, feature }
#define FEATURE_ARRAY(field, feature, needed, alignment)                                                     \
    { #field, a->field, problem_has(p, feature), needed, alignment, #feature }
    const struct {
        const char *name;
        const void *pointer;
        bool allowed, needed;
        unsigned alignment;
        const char *feature;
    } arrays[] = {
        FEATURE_ARRAY(cu_seqlens_q, KERF_ATTN_VARLEN_Q, sequences, 4),
        FEATURE_ARRAY(cu_seqlens_k, KERF_ATTN_VARLEN_K, sequences, 4),
        FEATURE_ARRAY(alibi_slopes.data, KERF_ATTN_ALIBI, sequences, 4),
        FEATURE_ARRAY(sinks, KERF_ATTN_SINKS, true, 4),
        FEATURE_ARRAY(cache_seqlens, KERF_ATTN_CACHE, false, 4),
        FEATURE_ARRAY(k_new.data, KERF_ATTN_APPEND, false, 1),
        FEATURE_ARRAY(block_indices, KERF_ATTN_BLOCK_INDICES, sequences && a->max_selected, 4),
        FEATURE_ARRAY(block_mask, KERF_ATTN_BLOCK_MASK, keys && queries, 1),
        FEATURE_ARRAY(dout.data, KERF_ATTN_BACKWARD, false, 1),
        ARRAY(lse, true, backward && queries, 4, ""),
        ARRAY(cache_batch_index, cache && !p->page_size, false, 4, "KERF_ATTN_CACHE without pages"),
        ARRAY(cache_leftpad, p->page_size ? problem_has(p, KERF_ATTN_PADDED_PAGES) : cache, false, 4,
              "KERF_ATTN_CACHE without pages, or KERF_ATTN_PADDED_PAGES"),
        ARRAY(seqused_q, used && problem_has(p, KERF_ATTN_VARLEN_Q), false, 4,
              "KERF_ATTN_SEQUSED and KERF_ATTN_VARLEN_Q"),
        ARRAY(seqused_k, used && problem_has(p, KERF_ATTN_VARLEN_K), false, 4,
              "KERF_ATTN_SEQUSED and KERF_ATTN_VARLEN_K"),
        FEATURE_ARRAY(qv.data, KERF_ATTN_QV, false, 1),
        FEATURE_ARRAY(cu_seqlens_k_new, KERF_ATTN_VARLEN_NEW, sequences, 4),
        ARRAY(rotary_seqlens, p->rotary_dim > 0, false, 4, "a rotary_dim"),
        ARRAY(block_table, p->page_size > 0, keys, 4, "a page_size"),
        ARRAY(rotary_cos, p->rotary_dim > 0, keys, 2, "a rotary_dim"),
        ARRAY(rotary_sin, p->rotary_dim > 0, keys, 2, "a rotary_dim"),
        ARRAY(q_descale.data, p->dtype == KERF_FP8_E4M3, false, 4, "an FP8 dtype"),
        ARRAY(k_descale.data, p->kv_dtype == KERF_FP8_E4M3, false, 4, "an FP8 kv_dtype"),
        ARRAY(v_descale.data, p->kv_dtype == KERF_FP8_E4M3, false, 4, "an FP8 kv_dtype"),
        FEATURE_ARRAY(dlse, KERF_ATTN_BACKWARD, false, 4),
        ARRAY(dropout_state, true, false, 8, ""),
        ARRAY(dsinks, backward && problem_has(p, KERF_ATTN_SINKS), false, 4,
              "KERF_ATTN_BACKWARD and KERF_ATTN_SINKS"),
    };
#undef ARRAY
#undef FEATURE_ARRAY
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (arrays[i].pointer && !arrays[i].allowed)
            return error_set(error, "%s is set, which needs a plan with %s", arrays[i].name,
                             arrays[i].feature);
        if (!arrays[i].pointer && arrays[i].allowed && arrays[i].needed)
            return error_set(error, "%s is NULL, but the plan needs it", arrays[i].name);
        if ((uintptr_t)arrays[i].pointer & (arrays[i].alignment - 1))
            return error_set(error, "%s is not aligned to its type", arrays[i].name);
    }
    return !a->seq_new || problem_has(p, KERF_ATTN_APPEND) ||
           error_set(error, "seq_new is set, which needs a plan with KERF_ATTN_APPEND");
}

// MLA reads the cache once, for keys and values together.
static bool check_latent(const kerf_attn_problem *p, const kerf_attn_args *a, struct error *error) {
    return !IS_LATENT(p->head_dim) || memcmp(&a->k, &a->v, sizeof a->k) == 0 ||
           error_set(error, "with head_dim %d, v must be a view of k, with the same data and strides",
                     p->head_dim);
}

bool args_normalize(const kerf_attn_problem *problem, const kerf_attn_args *given, kerf_attn_args *args,
                    struct error *error) {
    return copy_with_defaults(problem, given, args, error) && check_sizes(problem, args, error) &&
           check_arrays(problem, args, error) && check_tensors(problem, args, error) &&
           check_latent(problem, args, error) && extras_check_values(problem, args->extras, error);
}
