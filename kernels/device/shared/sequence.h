// Where one sequence of a batch lies. Lengths and indices that come from device memory are clamped,
// so that bad ones never lead outside a tensor.
#pragma once

#include "kernels/device/shared/params.h"

// A kernel has these from its spec, so that one without them pays nothing.
#ifndef KERNEL_FAMILY
#define SEQUSED 1
#define PADDED_PAGES 1
#endif

// Row i is at (slot, start + i) of its tensor.
struct extent {
    int slot, start, length;
};

HOST_DEVICE struct extent packed_extent(const int *cu_seqlens, int batch, int total, int max_length) {
    int start = int_clamp(cu_seqlens[batch], 0, total);
    struct extent extent = {0, start,
                            int_min(int_clamp(cu_seqlens[batch + 1], start, total) - start, max_length)};
    return extent;
}

HOST_DEVICE int used_rows(const int *seqused, int batch, int limit) {
    return SEQUSED && seqused ? int_clamp(seqused[batch], 0, limit) : limit;
}

// The last sequence that starts no later than `row`.
HOST_DEVICE int packed_sequence_of_row(const int *cu_seqlens, int sequences, int row) {
    int low = 0, high = sequences - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (cu_seqlens[middle] <= row)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

// Where each sequence of a packed batch starts a new block, number start / block_rows + batch: the last
// sequence that starts no later than `block`.
HOST_DEVICE int packed_sequence_of_block(const int *cu_seqlens, int sequences, int total, int block,
                                         int block_rows) {
    int low = 0, high = sequences - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (int_clamp(cu_seqlens[middle], 0, total) / block_rows + middle <= block)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

HOST_DEVICE struct extent query_extent(const struct attention_params *p, int batch) {
    struct extent whole = {batch, 0, p->max_seq_q};
    return p->cu_seqlens_q
               ? packed_extent(p->cu_seqlens_q, batch, p->total_q, used_rows(p->seqused_q, batch, p->limit_q))
               : whole;
}

// With pages, the slot is the row of the block table. The length includes the `appended` keys.
HOST_DEVICE struct extent cache_extent(const struct attention_params *p, int batch, int appended) {
    struct extent extent = {batch, 0, p->max_seq_k};
    if (p->cache_seqlens)
        extent.length = int_clamp(p->cache_seqlens[batch], 0, p->max_seq_k - appended) + appended;
    if (p->cache_leftpad) {
        extent.start = int_clamp(p->cache_leftpad[batch], 0, extent.length - appended);
        extent.length -= extent.start;
    }
    if (p->cache_batch_index) {
        extent.slot = p->cache_batch_index[batch];
        if ((unsigned)extent.slot >= (unsigned)p->cache_slots)
            extent.slot = extent.length = 0;
    }
    return extent;
}

HOST_DEVICE struct extent key_extent(const struct attention_params *p, int batch) {
    if (p->cu_seqlens_k)
        return packed_extent(p->cu_seqlens_k, batch, p->total_k, used_rows(p->seqused_k, batch, p->limit_k));
    return cache_extent(p, batch, p->seq_new);
}

// Where a key lies in its sequence's pages, taken end to end.
HOST_DEVICE int paged_position(struct extent keys, int key) {
    return PADDED_PAGES ? keys.start + key : key;
}

struct cache_row {
    int page; // -1 for a key past the length, or a page number out of range: such a row reads as zeros
    int row;
};

HOST_DEVICE struct cache_row paged_row(const struct attention_params *p, struct extent keys, int key) {
    int position = paged_position(keys, key), index = divide(position, p->page_size);
    struct cache_row place = {-1, position - index * p->page_size.value};
    if (key < keys.length)
        place.page = p->block_table[keys.slot * p->block_table_stride + index];
    if ((unsigned)place.page >= (unsigned)p->cache_slots)
        place.page = -1;
    return place;
}
