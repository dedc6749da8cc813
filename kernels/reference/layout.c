// Where the rows of a call lie.
#include <math.h>

#include "kernels/reference/element.h"

static void fill_defaults(kerf_attn_problem *problem) {
    if (!problem->kv_dtype)
        problem->kv_dtype = problem->dtype;
    if (!problem->out_dtype)
        problem->out_dtype = problem->dtype == KERF_FP8_E4M3 ? KERF_BF16 : problem->dtype;
    if (!problem->kv_heads)
        problem->kv_heads = problem->heads;
    if (!problem->head_dim_v)
        problem->head_dim_v = problem->head_dim;
    int depth = problem->head_dim + (problem->features & KERF_ATTN_QV ? problem->head_dim_v : 0);
    if (problem->scale == 0)
        problem->scale = (float)(1 / sqrt(depth));
}

static void unpack_qkv(const kerf_attn_problem *problem, kerf_attn_args *args) {
    bool interleaved = problem->qkv_layout == KERF_QKV_PACKED_INTERLEAVED;
    size_t head_bytes = problem->head_dim * element_size(problem->dtype);
    args->q.head_stride = (int64_t)problem->head_dim * (interleaved ? 3 : 1);
    args->k = args->v = args->q;
    args->k.data = (char *)args->q.data + head_bytes * (interleaved ? 1 : problem->heads);
    args->v.data = (char *)args->k.data + head_bytes * (interleaved ? 1 : problem->kv_heads);
    if (!interleaved)
        args->v.head_stride = problem->head_dim_v;
}

void ref_input_init(struct ref_input *input, const kerf_attn_problem *problem, const kerf_attn_args *args) {
    *input = (struct ref_input){.problem = *problem, .args = *args};
    fill_defaults(&input->problem);
    if (problem->qkv_layout != KERF_QKV_SEPARATE)
        unpack_qkv(&input->problem, &input->args);
    for (int32_t i = 0; args->extras && i < problem->functions->extra_count; i++)
        input->extras[i] = args->extras[i];
    if (problem->page_size && !args->block_table_stride)
        input->args.block_table_stride = (args->seq_k + problem->page_size - 1) / problem->page_size;
}

size_t ref_extra_elements(const struct ref_input *input, int32_t extra) {
    size_t count = 1;
    for (int32_t dim = 0; dim < input->problem.functions->extras[extra].dims; dim++)
        count *= (size_t)input->extras[extra].sizes[dim];
    return count;
}

static int32_t packed_count(const int32_t *starts, const int32_t *used, int32_t batch) {
    int32_t count = starts[batch + 1] - starts[batch];
    return used && used[batch] < count ? used[batch] : count;
}

int32_t ref_query_count(const struct ref_input *input, int32_t batch) {
    const kerf_attn_args *args = &input->args;
    if (input->problem.features & KERF_ATTN_VARLEN_Q)
        return packed_count(args->cu_seqlens_q, args->seqused_q, batch);
    return args->seq_q;
}

int32_t ref_appended_count(const struct ref_input *input, int32_t batch) {
    const kerf_attn_args *args = &input->args;
    return args->cu_seqlens_k_new ? packed_count(args->cu_seqlens_k_new, NULL, batch) : args->seq_new;
}

int32_t ref_left_padding(const struct ref_input *input, int32_t batch) {
    return input->args.cache_leftpad ? input->args.cache_leftpad[batch] : 0;
}

int32_t ref_key_count(const struct ref_input *input, int32_t batch) {
    const kerf_attn_args *args = &input->args;
    if (input->problem.features & KERF_ATTN_VARLEN_K)
        return packed_count(args->cu_seqlens_k, args->seqused_k, batch);
    int32_t end =
        args->cache_seqlens ? args->cache_seqlens[batch] + ref_appended_count(input, batch) : args->seq_k;
    return end - ref_left_padding(input, batch);
}

static int64_t offset_of(const kerf_tensor *tensor, int64_t batch, int64_t row, int64_t head) {
    return batch * tensor->batch_stride + row * tensor->row_stride + head * tensor->head_stride;
}

int64_t ref_query_offset(const struct ref_input *input, const kerf_tensor *tensor, struct ref_row query) {
    if (input->problem.features & KERF_ATTN_VARLEN_Q)
        return offset_of(tensor, 0, input->args.cu_seqlens_q[query.batch] + query.row, query.head);
    return offset_of(tensor, query.batch, query.row, query.head);
}

int64_t ref_key_offset(const struct ref_input *input, const kerf_tensor *tensor, struct ref_row key) {
    const kerf_attn_args *args = &input->args;
    int32_t page_size = input->problem.page_size, row = ref_left_padding(input, key.batch) + key.row;
    if (page_size) {
        int32_t page = args->block_table[key.batch * args->block_table_stride + row / page_size];
        return offset_of(tensor, page, row % page_size, key.head);
    }
    if (input->problem.features & KERF_ATTN_VARLEN_K)
        return offset_of(tensor, 0, args->cu_seqlens_k[key.batch] + key.row, key.head);
    int32_t slot = args->cache_batch_index ? args->cache_batch_index[key.batch] : key.batch;
    return offset_of(tensor, slot, row, key.head);
}

int64_t ref_lse_offset(const struct ref_input *input, struct ref_row query) {
    const kerf_attn_args *args = &input->args;
    if (input->problem.features & KERF_ATTN_VARLEN_Q)
        return (int64_t)query.head * args->total_q + args->cu_seqlens_q[query.batch] + query.row;
    return ((int64_t)query.batch * input->problem.heads + query.head) * args->seq_q + query.row;
}
