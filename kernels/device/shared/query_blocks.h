// The mask as a backward kernel reads it: which queries see a key. The inverse of mask.h.
#pragma once

#include "kernels/device/shared/mask.h"

struct lengths {
    int queries, keys;
};

// For a key of the sequence. Neither bound falls as the key rises; either may lie outside the queries.
HOST_DEVICE struct range seeing_queries(int kind, const struct mask_rule *rule, int key, struct lengths seq) {
    int first_position = seq.keys - seq.queries;
    struct range positions = {first_position, seq.keys};
    if (kind != MASK_NONE)
        positions.begin = key - rule->right;
    if (kind == MASK_LOCAL) {
        positions.end = key + rule->left + 1;
        if (rule->chunked) {
            int start = divide(key, rule->chunk) * rule->chunk.value;
            positions.begin = int_max(positions.begin, start);
            positions.end = int_min(positions.end, start + rule->chunk.value);
        }
    }
    struct range queries = {positions.begin - first_position, positions.end - first_position};
    return queries;
}

// The blocks of queries for one block of keys.
struct query_blocks {
    struct range all;      // exactly those in which some query sees some key
    struct range unmasked; // every query that exists sees a whole block of keys
};

HOST_DEVICE struct query_blocks seeing_blocks(int kind, const struct mask_rule *rule, int key_block,
                                              struct lengths seq, int tile_q, int tile_k) {
    int first_key = key_block * tile_k, keys = int_min(tile_k, seq.keys - first_key);
    struct range first = seeing_queries(kind, rule, first_key, seq);
    struct range last = seeing_queries(kind, rule, first_key + keys - 1, seq);
    struct query_blocks blocks = {{0, 0}, {0, 0}};
    int begin = int_max(first.begin, 0), end = int_min(last.end, seq.queries);
    if (keys <= 0 || end <= begin)
        return blocks;
    blocks.all.begin = begin / tile_q;
    blocks.all.end = ceil_div(end, tile_q);
    if (keys == tile_k) {
        blocks.unmasked.begin = ceil_div(int_max(last.begin, 0), tile_q);
        blocks.unmasked.end = first.end >= seq.queries ? blocks.all.end : int_max(first.end, 0) / tile_q;
    }
    return blocks;
}

// How many earlier blocks of keys add to the dq of this block of queries, which sees `key_block`.
HOST_DEVICE int turn_of_key_block(int kind, const struct mask_rule *rule, int key_block, int query_block,
                                  struct lengths seq, int tile_q, int tile_k) {
    int position = query_block * tile_q + seq.keys - seq.queries;
    return key_block - visible_keys(kind, rule, position, seq.keys).begin / tile_k;
}
