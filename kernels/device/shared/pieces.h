// Cutting long sequences of keys into pieces, so that a forward run's workers end together.
//
// One length, in blocks of keys, holds for the whole batch: a sequence whose tiles are longer is cut into
// equal pieces that are not. A few dozen lengths are tried on a model of the scheduler, and the quickest is
// taken.
#pragma once

#include "kernels/device/shared/tile_order.h"

#define MAX_CUT_BATCH 1024 // a larger batch has tiles enough
#define PIECE_LENGTHS 32
#define PREPARE_CUT_THREADS 512
#define MERGE_PIECES_THREADS 256
#define MERGE_PIECES_BLOCKS_PER_SM 3

// In order->overhead: what it costs to start a tile, to store a partial result, to merge any, and to merge
// one piece more.
#define TILE_COST 0.75f
#define PIECE_COST 2.0f
#define MERGE_COST 1.5f
#define MERGE_COST_A_PIECE 0.03f

struct sequence_load {
    int tiles;
    int longest; // blocks of keys in a tile
    float mean;
};

HOST_DEVICE int blocks_seen(int mask_kind, const struct attention_params *p, int first, int last, int seq_k,
                            int tile_k) {
    struct range blocks = visible_blocks(mask_kind, &p->mask, first, last, seq_k, tile_k).all;
    return int_max(blocks.end - blocks.begin, 1);
}

// Judged by the sequence's first and last tiles.
HOST_DEVICE struct sequence_load load_of(int mask_kind, const struct attention_params *p,
                                         const struct tile_order *order, int batch, int tile_k) {
    int seq_q = query_extent(p, batch).length, seq_k = key_extent(p, batch).length;
    int span = int_max(int_min(divide(order->tile_rows, order->pack), seq_q) - 1, 0);
    int first = blocks_seen(mask_kind, p, seq_k - seq_q, seq_k - seq_q + span, seq_k, tile_k);
    int last = blocks_seen(mask_kind, p, seq_k - 1 - span, seq_k - 1, seq_k, tile_k);
    struct sequence_load load = {sequence_tiles(order, seq_q), seq_q ? int_max(first, last) : 1,
                                 0.5f * (float)(first + last)};
    return load;
}

HOST_DEVICE int pieces_of(struct sequence_load load, int length) {
    return ceil_div(load.longest, length);
}

// The first cuts nothing. The others fall from one and a half times a worker's share to a fifth of it.
HOST_DEVICE int piece_length(int index, const struct tile_order *order, float blocks, int longest) {
    if (index == 0)
        return longest;
    if (order->forced_pieces)
        return ceil_div(longest, order->forced_pieces);
    float top = 1.5f * quotient(blocks, (float)order->workers), falling = 1 + (float)(index - 1) / 17;
    return int_min((int)quotient(top < (float)longest ? top : (float)longest, falling * falling) + 1,
                   longest);
}

// Of the batch under one length. A tile is large if it has over half of that length.
struct tally {
    float cost, large_tiles, large_cost, slots, largest;
};

HOST_DEVICE struct tally tally_of(const struct tile_order *order, struct sequence_load load, int length) {
    int pieces = pieces_of(load, length);
    float tiles = (float)load.tiles * (float)pieces,
          extra = order->overhead * (pieces > 1 ? TILE_COST + PIECE_COST : TILE_COST);
    float blocks = quotient(load.mean, (float)pieces), large = 2 * blocks > (float)length ? tiles : 0;
    struct tally tally = {tiles * (blocks + extra), large, large * (blocks + extra), pieces > 1 ? tiles : 0,
                          (float)ceil_div(load.longest, pieces) + extra};
    return tally;
}

HOST_DEVICE struct tally tally_sum(struct tally a, struct tally b) {
    struct tally sum = {a.cost + b.cost, a.large_tiles + b.large_tiles, a.large_cost + b.large_cost,
                        a.slots + b.slots, a.largest > b.largest ? a.largest : b.largest};
    return sum;
}

// The run lasts as long as its largest tile, as a worker's share, and as the rounds of large tiles.
HOST_DEVICE float tally_time(struct tally tally, const struct tile_order *order, int length, int longest) {
    if (tally.slots > (float)order->partial.slots)
        return 0x1p100f;
    if (order->forced_pieces)
        return (float)length;
    float share = quotient(tally.cost, (float)order->workers), time = tally.largest;
    float rounds = (float)ceil_div((int)tally.large_tiles, order->workers);
    float in_rounds = rounds > 0 ? rounds * quotient(tally.large_cost, tally.large_tiles) : 0;
    time = share > time ? share : time;
    time = in_rounds > time ? in_rounds : time;
    float merge = MERGE_COST + MERGE_COST_A_PIECE * quotient((float)longest, (float)length);
    return tally.slots > 0 ? time + order->overhead * merge : time;
}

// The blocks of one piece of a tile. There may be none.
HOST_DEVICE struct key_blocks piece_of_blocks(struct key_blocks blocks, const struct tile_index *tile) {
    int count = blocks.all.end - blocks.all.begin;
    blocks.all.end = blocks.all.begin + share_bound(tile->end, tile->weight, count);
    blocks.all.begin += share_bound(tile->begin, tile->weight, count);
    blocks.unmasked.begin = int_clamp(blocks.unmasked.begin, blocks.all.begin, blocks.all.end);
    blocks.unmasked.end = int_clamp(blocks.unmasked.end, blocks.all.begin, blocks.all.end);
    return blocks;
}
