// Reading a block mask. `kind` is SPARSE_HEAD_MASK or SPARSE_QUERY_MASK.
#pragma once

#include "kernels/device/shared/params.h"

// The entries for one query, one for each block of keys.
HOST_DEVICE const unsigned char *mask_row(int kind, const struct block_selection *selection, int batch,
                                          int head, int kv_head, int query) {
    const unsigned char *rows = selection->mask + batch * selection->batch_stride;
    if (kind == SPARSE_HEAD_MASK)
        return rows + kv_head * selection->head_stride;
    return rows + head * selection->head_stride +
           (long long)divide(query, selection->block_q) * selection->key_blocks;
}

// Whether the mask keeps any score of a rectangle, which is not empty.
HOST_DEVICE bool selects_any(int kind, const struct block_selection *selection, int batch, int head,
                             int kv_head, struct range queries, struct range keys) {
    const unsigned char *row = mask_row(kind, selection, batch, head, kv_head, queries.begin);
    const unsigned char *last_row = mask_row(kind, selection, batch, head, kv_head, queries.end - 1);
    int first = divide(keys.begin, selection->block_k), last = divide(keys.end - 1, selection->block_k);
    bool selected = false;
    KEEP_ROLLED
    for (; row <= last_row; row += selection->key_blocks) {
        KEEP_ROLLED
        for (int block = first; block <= last; block++)
            selected |= row[block] != 0;
    }
    return selected;
}
