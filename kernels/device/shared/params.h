// What a run hands to its kernels: kerf_attn_args after validation, with every default filled in.
#pragma once

#include "kernels/device/shared/dropout.h"
#include "kernels/device/shared/extra.h"
#include "kernels/device/shared/mask.h"

// A kernel's parameters end after the extras that it has, so a launch copies no more.
#ifndef KERNEL_FAMILY
#define EXTRA_COUNT MAX_EXTRAS
#endif

// Strides count elements.
struct tensor {
    char *data;
    long long batch_stride, row_stride, head_stride;
};

struct head_values {
    const float *data;
    long long batch_stride, head_stride;
};

struct block_selection {
    const int *indices;
    const unsigned char *mask;
    int max_selected;
    int key_blocks;                      // the mask's last dimension
    long long batch_stride, head_stride; // of the mask; 0 where it is shared
    struct divisor block_q, block_k;
};

struct attention_params {
    struct tensor q, k, v, out;
    float *lse; // may be null; rows are contiguous
    long long lse_batch_stride, lse_head_stride;

    int batch, heads, kv_heads, head_dim, head_dim_v;
    struct divisor group;     // query heads for each KV head
    int max_seq_q, max_seq_k; // a packed sequence may be longer, up to its limit
    int limit_q, limit_k, total_q, total_k;
    const int *cu_seqlens_q, *cu_seqlens_k;

    const int *cache_seqlens, *cache_batch_index, *cache_leftpad, *block_table;
    long long block_table_stride;
    int cache_slots, seq_new;
    struct divisor page_size;

    struct mask_rule mask;
    float scale, softcap;
    struct head_values alibi_slopes, q_descale, k_descale, v_descale;
    const float *sinks;
    struct block_selection selection;
    struct dropout_rule dropout;
    const int *seqused_q, *seqused_k;
    struct tensor qv;
#if EXTRA_COUNT
    struct extra extras[EXTRA_COUNT];
#endif
};

HOST_DEVICE char *tensor_row(const struct tensor *tensor, int element_bytes, int slot, int row, int head) {
    return tensor->data +
           (slot * tensor->batch_stride + row * tensor->row_stride + head * tensor->head_stride) *
               element_bytes;
}

HOST_DEVICE float head_value(const struct head_values *values, int batch, int head, float otherwise) {
    return values->data ? values->data[batch * values->batch_stride + head * values->head_stride] : otherwise;
}
