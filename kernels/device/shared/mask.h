// Which keys a query sees. Query i of a sequence sits at position i + seq_k - seq_q, which may be negative.
#pragma once

#include "kernels/device/shared/arithmetic.h"
#include "kernels/device/shared/choices.h"

// Longer than any sequence, and small enough to add to a position.
#define WINDOW_OPEN (1 << 30)

struct mask_rule {
    int left, right;
    struct divisor chunk;
    bool chunked;
};

// [begin, end); empty when end <= begin.
struct range {
    int begin, end;
};

// Neither bound falls as the position rises. `kind` is a MASK_ constant, so unused tests fold away.
HOST_DEVICE struct range visible_keys(int kind, const struct mask_rule *rule, int position, int seq_k) {
    struct range keys = {0, seq_k};
    if (kind != MASK_NONE)
        keys.end = int_min(seq_k, position + rule->right + 1);
    if (kind == MASK_LOCAL) {
        keys.begin = int_max(0, position - rule->left);
        if (rule->chunked) {
            int start = position < 0 ? -rule->chunk.value : divide(position, rule->chunk) * rule->chunk.value;
            keys.begin = int_max(keys.begin, start);
            keys.end = int_min(keys.end, start + rule->chunk.value);
        }
    }
    return keys;
}

// The blocks of keys for a tile of queries. `unmasked` lies inside `all`, even when empty.
struct key_blocks {
    struct range all;      // hold every key that some query sees
    struct range unmasked; // every query sees every key
};

HOST_DEVICE struct key_blocks visible_blocks(int kind, const struct mask_rule *rule, int first_position,
                                             int last_position, int seq_k, int block_keys) {
    struct range first = visible_keys(kind, rule, first_position, seq_k);
    struct range last = visible_keys(kind, rule, last_position, seq_k);
    struct key_blocks blocks = {{0, 0}, {0, 0}};
    if (last.end <= first.begin)
        return blocks;
    blocks.all.begin = first.begin / block_keys;
    blocks.all.end = ceil_div(last.end, block_keys);
    blocks.unmasked.end = int_max(first.end / block_keys, blocks.all.begin);
    blocks.unmasked.begin = int_min(ceil_div(last.begin, block_keys), blocks.unmasked.end);
    return blocks;
}
