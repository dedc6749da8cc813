// Block-sparse prefill: which blocks of keys a tile visits, and which scores in them are hidden.
// Reads the spec's SPARSE and SPARSE_PARTIAL, which is set when a tile can span several entries of the mask.
#pragma once

#include "kernels/device/forward/work.cuh"
#include "kernels/device/shared/selection.h"

// Sparse tiles hold one head, or the heads of one KV head under a mask that they share.
DEVICE const unsigned char *mask_row_of(const attention_params &p, const tile_order &order, const Work &work,
                                        int tile_row) {
    int token = min(work.row(order, tile_row).token, work.queries.length - 1);
    return mask_row(SPARSE, &p.selection, work.batch, work.first_head, work.kv_head, token);
}

// For a tile that lies within one entry.
DEVICE int block_entry(const attention_params &p, const tile_order &order, const Work &work, int block) {
    return mask_row_of(p, order, work, 0)[divide(block * TILE_K, p.selection.block_k)];
}

DEVICE bool block_is_selected(const attention_params &p, const tile_order &order, const Work &work,
                              int block) {
    range queries = {work.row(order, 0).token,
                     min(work.row(order, TILE_Q - 1).token + 1, work.queries.length)};
    range keys = {block * TILE_K, min(block * TILE_K + TILE_K, work.keys.length)};
    return selects_any(SPARSE, &p.selection, work.batch, work.first_head, work.kv_head, queries, keys);
}

// Walks down a tile's blocks of keys. Each warp looks at 32 of them at a time.
struct BlockWalk {
    int unseen_end, top;
    u32 pending = 0; // bit i stands for block top - i

    DEVICE explicit BlockWalk(const Work &work) : unseen_end(work.blocks.all.end), top(0) {}

    // Returns -1 at the end.
    DEVICE int next(const attention_params &p, const tile_order &order, const Work &work) {
        if (SPARSE != SPARSE_NONE)
            return next_selected(p, order, work);
        return unseen_end > work.blocks.all.begin ? --unseen_end : -1;
    }

  private:
    DEVICE int next_selected(const attention_params &p, const tile_order &order, const Work &work) {
        while (!pending && unseen_end > work.blocks.all.begin) {
            top = unseen_end - 1;
            unseen_end -= 32;
            int block = top - lane_index();
            pending = __ballot_sync(ALL_LANES, block >= work.blocks.all.begin &&
                                                   block_is_selected(p, order, work, block));
        }
        int skipped = __ffs(pending) - 1;
        pending &= pending - 1;
        return skipped < 0 ? -1 : top - skipped;
    }
};

template <int N>
DEVICE void hide_unselected(const attention_params &p, const tile_order &order, const Work &work,
                            int tile_row, float (&scores)[N], int first_key) {
    const unsigned char *rows[2] = {mask_row_of(p, order, work, tile_row + lane_row(0)),
                                    mask_row_of(p, order, work, tile_row + lane_row(1))};
    UNROLL
    for (int i = 0; i < N; i++) {
        int key = min(first_key + lane_column() + column_step(i), work.keys.length - 1);
        if (!rows[row_half(i)][divide(key, p.selection.block_k)])
            scores[i] = NEGATIVE_INFINITY;
    }
}
