#include "kernels/host/decode/check_indices.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "kernels/host/args.h"
#include "kernels/host/params.h"
#include "kernels/host/status.h"

static int64_t appended_keys(const kerf_attn_args *a, int batch) {
    const int32_t *starts = a->cu_seqlens_k_new;
    return starts ? (int64_t)starts[batch + 1] - starts[batch] : a->seq_new;
}

static bool check_length_and_slot(const kerf_attn_args *a, int batch, struct error *error) {
    int64_t appended = appended_keys(a, batch);
    if (appended < 0 || appended > a->seq_k)
        return error_set(error, "cu_seqlens_k_new gives sequence %d a length of %lld, but seq_k is %d", batch,
                         (long long)appended, a->seq_k);
    int room = a->seq_k - (int)appended;
    if (a->cache_seqlens && (a->cache_seqlens[batch] < 0 || a->cache_seqlens[batch] > room))
        return error_set(error, "cache_seqlens[%d] is %d, but must be from 0 to %d (seq_k%s)", batch,
                         a->cache_seqlens[batch], room, appended ? " - seq_new" : "");
    int length = a->cache_seqlens ? a->cache_seqlens[batch] : room;
    if (a->cache_leftpad && (a->cache_leftpad[batch] < 0 || a->cache_leftpad[batch] > length))
        return error_set(error, "cache_leftpad[%d] is %d, but must be from 0 to the sequence's length, %d",
                         batch, a->cache_leftpad[batch], length);
    if (a->cache_batch_index &&
        (a->cache_batch_index[batch] < 0 || a->cache_batch_index[batch] >= a->cache_slots))
        return error_set(error, "cache_batch_index[%d] is %d, but the cache has %d slots", batch,
                         a->cache_batch_index[batch], a->cache_slots);
    return true;
}

// Pages past the length, and pages that the window has left behind, may hold anything.
static bool check_pages(const kerf_attn_problem *p, const kerf_attn_args *a, int batch, struct error *error) {
    int appended = (int)appended_keys(a, batch), padding = a->cache_leftpad ? a->cache_leftpad[batch] : 0;
    int length = (a->cache_seqlens ? a->cache_seqlens[batch] + appended : a->seq_k) - padding;
    struct mask_rule rule = mask_rule_of(p);
    int first_seen = visible_keys(MASK_LOCAL, &rule, length - a->seq_q, length).begin;
    int first = (padding + int_min(first_seen, length - appended)) / p->page_size;
    for (int index = first; length && index < ceil_div(padding + length, p->page_size); index++) {
        int page = a->block_table[batch * a->block_table_stride + index];
        if (page < 0 || page >= a->cache_slots)
            return error_set(error, "block_table[%d][%d] is %d, but the cache has %d pages", batch, index,
                             page, a->cache_slots);
    }
    return true;
}

static bool check_blocks(const kerf_attn_problem *p, const kerf_attn_args *a, int batch,
                         struct error *error) {
    int blocks = ceil_div(a->seq_k, p->sparse_block_k);
    for (int head = 0; head < p->kv_heads; head++) {
        const int32_t *line = a->block_indices + ((int64_t)batch * p->kv_heads + head) * a->max_selected;
        for (int i = 0; i < a->max_selected; i++)
            if (line[i] >= blocks)
                return error_set(error, "block_indices[%d][%d][%d] is %d, but seq_k holds %d blocks", batch,
                                 head, i, line[i], blocks);
    }
    return true;
}

bool indices_are_valid(const kerf_attn_problem *problem, const kerf_attn_args *args, struct error *error) {
    for (int batch = 0; batch < args->batch; batch++)
        if (!check_length_and_slot(args, batch, error) ||
            (args->block_table && !check_pages(problem, args, batch, error)) ||
            (args->block_indices && !check_blocks(problem, args, batch, error)))
            return false;
    return true;
}

// The plan's GPU is current.
static kerf_status read_and_check(const kerf_attn_problem *p, kerf_attn_args args, cu_stream stream,
                                  struct error *error) {
    if (!args.batch)
        return KERF_OK;
    // The table's rows may lie in either order.
    int64_t last_row = (args.batch - 1) * args.block_table_stride;
    int64_t row_pages = p->page_size ? ceil_div(args.seq_k, p->page_size) : 0;
    struct {
        const int32_t **pointer;
        int64_t first, count;
        int32_t *copy;
    } arrays[] = {
        {&args.cache_seqlens, 0, args.batch, NULL},
        {&args.cache_batch_index, 0, args.batch, NULL},
        {&args.cache_leftpad, 0, args.batch, NULL},
        {&args.cu_seqlens_k_new, 0, args.batch + 1, NULL},
        {&args.block_table, last_row < 0 ? last_row : 0, llabs(last_row) + row_pages, NULL},
        {&args.block_indices, 0, (int64_t)args.batch * p->kv_heads * args.max_selected, NULL},
    };
    bool read = driver_check(driver.cuStreamSynchronize(stream), "waiting for the stream", error);
    for (size_t i = 0; read && i < COUNT_OF(arrays); i++) {
        size_t bytes = (size_t)arrays[i].count * sizeof(int32_t);
        if (!*arrays[i].pointer || !bytes)
            continue;
        arrays[i].copy = xmalloc(bytes);
        read = driver_check(driver.cuMemcpyDtoH(arrays[i].copy, *arrays[i].pointer + arrays[i].first, bytes),
                            "reading indices", error);
        *arrays[i].pointer = arrays[i].copy - arrays[i].first;
    }
    kerf_status status = !read                                ? KERF_CUDA_ERROR
                         : indices_are_valid(p, &args, error) ? KERF_OK
                                                              : KERF_INVALID_ARGUMENT;
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i].copy);
    return status;
}

static bool asked;

static void read_environment(void) {
    const char *value = getenv("KERF_CHECK_INDICES");
    asked = value && *value && !str_equal(value, "0");
}

static bool is_capturing(cu_stream stream) {
    int state = 0;
    return driver.cuStreamIsCapturing(stream, &state) != 0 || state != 0;
}

kerf_status check_indices_if_asked(const struct run *run, struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    if (!asked || is_capturing(run->stream))
        return KERF_OK;
    return read_and_check(&run->plan->problem, *run->args, run->stream, error);
}

static kerf_status check_indices(const kerf_attn_plan *plan, const kerf_attn_args *given, cu_stream stream,
                                 struct error *error) {
    kerf_attn_args args;
    bool pushed;
    if (!plan) {
        error_set(error, "plan is NULL");
        return KERF_INVALID_ARGUMENT;
    }
    if (!args_normalize(&plan->problem, given, &args, error))
        return KERF_INVALID_ARGUMENT;
    if (!gpu_enter(&plan->gpu, &pushed, error))
        return KERF_CUDA_ERROR;
    kerf_status status = KERF_INVALID_ARGUMENT;
    if (is_capturing(stream))
        error_set(error, "the stream is being captured, so its indices cannot be read");
    else
        status = read_and_check(&plan->problem, args, stream, error);
    gpu_leave(pushed);
    return status;
}

kerf_status kerf_attn_check_indices(const kerf_attn_plan *plan, const kerf_attn_args *args,
                                    struct CUstream_st *stream) {
    struct error error;
    kerf_status status = check_indices(plan, args, stream, &error);
    return status_report(status, &error);
}
