// The parameters of the backward kernels, and the layout of their workspace.
//
// The workspace has one record for each block of queries and query head, numbered block * heads + head.
#pragma once

#include "kernels/device/shared/query_blocks.h"
#include "kernels/device/shared/tensor_map.h"
#include "kernels/device/shared/tile_order.h"

#define SUM_ROWS 16 // keys for each block of kerf_sum_group_parts

struct backward_params {
    struct tensor dout, dq, dk, dv;
    const float *dlse; // may be null
    float *dsinks;

    // A run with few tiles splits each group of query heads into parts, which count as KV heads. Then dk and
    // dv lie in the workspace, and a last kernel adds them up.
    struct divisor splits;
    struct tensor whole_dk, whole_dv;

    int query_blocks; // of the whole batch
    float
        *row_terms; // [record][2][tile_q]: -lse in powers of two, then the row sums of out * dout, less dlse
    float *dq_sums; // [record][head_dim / 16][tile_q / 8][lane][4]: fragments of dq transposed
    int *turns;     // [record]: the warps that have ended a turn at dq_sums

    // A tile is a block of keys of one KV head. They are numbered as the tiles of a forward run would be
    // if queries and keys changed places.
    struct tile_order order;
    struct attention_params exchanged; // last, since its size varies
};

struct backward_maps {
    struct tensor_map q, dout, k, v, dk, dv;
};

// Where a query's term lies among its block's: a lane finds its four columns of every 16 side by side.
HOST_DEVICE int term_slot(int query) {
    return query / 16 * 16 + query % 8 / 2 * 4 + query / 8 % 2 * 2 + query % 2;
}

// Every sequence starts a new block, so a packed batch may leave one unused after each.
HOST_DEVICE int first_query_block(const struct attention_params *p, int batch, int tile_q) {
    return p->cu_seqlens_q ? query_extent(p, batch).start / tile_q + batch
                           : batch * ceil_div(p->max_seq_q, tile_q);
}

HOST_DEVICE int sequence_of_query_block(const struct attention_params *p, int block, int tile_q) {
    return p->cu_seqlens_q ? packed_sequence_of_block(p->cu_seqlens_q, p->batch, p->total_q, block, tile_q)
                           : block / ceil_div(p->max_seq_q, tile_q);
}

// The rows of one block: none if it is unused.
HOST_DEVICE struct extent query_block_extent(const struct attention_params *p, int block, int tile_q) {
    int batch = sequence_of_query_block(p, block, tile_q);
    struct extent rows = query_extent(p, batch);
    int before = (block - first_query_block(p, batch, tile_q)) * tile_q;
    rows.length = before < 0 ? 0 : int_clamp(rows.length - before, 0, tile_q);
    rows.start += rows.length ? before : 0;
    return rows;
}
