// For the kernels that copy FP8 keys or values into the workspace: a block of threads has one block of keys
// and one KV head.
#pragma once

#include "kernels/device/shared/hopper_params.h"
#include "kernels/device/tile/load.cuh"

struct CopiedBlock {
    int head, batch, index;
    extent keys;

    DEVICE explicit CopiedBlock(const attention_params &p) {
        int slot = blockIdx.x / p.kv_heads;
        head = blockIdx.x % p.kv_heads;
        batch = sequence_of_copied_block(&p, slot, TILE_K);
        keys = key_extent(&p, batch);
        index = slot - first_copied_block(&p, keys, batch, TILE_K);
    }

    DEVICE bool is_seen(const attention_params &p) const {
        int first = keys.length - query_extent(&p, batch).length;
        range seen = visible_blocks(MASK, &p.mask, first, keys.length - 1, keys.length, TILE_K).all;
        return index >= seen.begin && index < seen.end;
    }

    DEVICE SourceRow row(const attention_params &p, const tensor &from, int row) const {
        int key = index * TILE_K + row;
        cache_row place = PAGED ? paged_row(&p, keys, key) : cache_row{keys.slot, keys.start + key};
        return {tensor_row(&from, 1, place.page, place.row, head), key < keys.length && place.page >= 0};
    }
};
