// The parameters of the Hopper forward kernel.
#pragma once

#include "kernels/device/shared/tensor_map.h"
#include "kernels/device/shared/tile_order.h"

// A bit for each block of keys, for each of four tiles, under a block mask.
#define SELECTION_WORDS 128
// The user's mask function needs a second.
#define SELECTION_BYTES(user_mask) (4 * 4 * SELECTION_WORDS * (1 + (user_mask)))

// Tiles of this height may have lean workers on a line.
#define LEAN_TILE_ROWS 192

struct hopper_maps {
    struct tensor_map k, v, q, out; // the last two only where they are used
};

#define COPY_THREADS 128

// FP8 values are first copied into the workspace as [block, kv_head, dim, key in block], and a cache that is
// widened ahead as [block, kv_head, key in block, dim]. This is the first block of a sequence there.
HOST_DEVICE int first_copied_block(const struct attention_params *p, struct extent keys, int batch,
                                   int tile_k) {
    return p->cu_seqlens_k ? keys.start / tile_k + batch : batch * ceil_div(p->max_seq_k, tile_k);
}

HOST_DEVICE int sequence_of_copied_block(const struct attention_params *p, int block, int tile_k) {
    return p->cu_seqlens_k ? packed_sequence_of_block(p->cu_seqlens_k, p->batch, p->total_k, block, tile_k)
                           : block / ceil_div(p->max_seq_k, tile_k);
}
