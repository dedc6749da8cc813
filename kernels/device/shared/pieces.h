// Cutting long sequences of keys into pieces, so that a forward run's workers end together.
//
// A sequence whose tiles are longer than a given length, in blocks of keys, is cut into equal pieces that are
// not. Thin sequences, whose rows fill half a tile at most, have a length of their own: their pieces cost
// little, and fill the gaps that the others leave. A few dozen lengths for each kind are tried in all pairs
// on a model of the scheduler, and the quickest pair is taken.
#pragma once

#include "kernels/device/shared/tile_order.h"

#define MAX_CUT_BATCH 1024 // a larger batch has tiles enough
#define PIECE_LENGTHS 32
#define PREPARE_CUT_THREADS 512
#define MERGE_PIECES_THREADS 256
#define MERGE_PIECES_BLOCKS_PER_SM 3

// The model's costs are fitted to times on an H200. Their unit is the time of COST_KEYS keys.
#define COST_KEYS 128
#define TILE_COST 2.5f
#define THIN_TILE_COST 1.25f
#define PIECE_COST 1.75f // to store and merge its results
#define MERGE_COST 1.0f
#define MERGE_COST_A_PIECE 0.02f // of the tile that has the most
// Workers end apart by this share of the tiles that come last.
#define TAIL_SHARE 0.3f

struct sequence_load {
    int tiles;
    int longest; // blocks of keys in a tile
    float mean;
    bool is_thin;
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
                                 0.5f * (float)(first + last),
                                 !order->forced_pieces && 2 * seq_q * order->pack.value <= order->tile_rows};
    return load;
}

// As ceil_div() for counts from 1 to 2^19, and never more beyond. The whole run waits for these divisions,
// and one of integers takes several times as long.
HOST_DEVICE int steps_to_cover(float count, int step) {
    return (int)quotient(count * (1 - 0x1p-20f), (float)step) + 1;
}

HOST_DEVICE int pieces_of(struct sequence_load load, int length) {
    return steps_to_cover((float)load.longest, length);
}

HOST_DEVICE int longest_piece(struct sequence_load load, int pieces) {
    return steps_to_cover((float)load.longest, pieces);
}

// The first cuts nothing. The others fall from one and a half times a worker's share to an eighth of that.
HOST_DEVICE int piece_length(int index, const struct tile_order *order, float blocks, int longest) {
    if (index == 0)
        return longest;
    if (order->forced_pieces)
        return ceil_div(longest, order->forced_pieces);
    float top = 1.5f * quotient(blocks, (float)order->workers), falling = 1 + 0.06f * (float)(index - 1);
    return int_min((int)quotient(top < (float)longest ? top : (float)longest, falling * falling) + 1,
                   longest);
}

// Of one kind of sequences under one length. A tile is large if it has over half of that length.
struct tally {
    float tiles, cost, large_tiles, large_cost, slots;
    float largest, most_pieces;
};

HOST_DEVICE struct tally tally_of(struct sequence_load load, int length, int tile_k) {
    int pieces = pieces_of(load, length);
    float tiles = (float)load.tiles * (float)pieces, blocks = quotient(load.mean, (float)pieces);
    float unit = (float)tile_k / COST_KEYS, start = load.is_thin ? THIN_TILE_COST : TILE_COST;
    float cost = start + unit * blocks, large = 2 * blocks > (float)length ? tiles : 0;
    struct tally tally = {tiles,
                          tiles * cost,
                          large,
                          large * cost,
                          pieces > 1 ? tiles : 0,
                          load.tiles ? start + unit * (float)longest_piece(load, pieces) : 0,
                          (float)pieces};
    return tally;
}

HOST_DEVICE struct tally tally_sum(struct tally a, struct tally b) {
    struct tally sum = {a.tiles + b.tiles,
                        a.cost + b.cost,
                        a.large_tiles + b.large_tiles,
                        a.large_cost + b.large_cost,
                        a.slots + b.slots,
                        float_max(a.largest, b.largest),
                        float_max(a.most_pieces, b.most_pieces)};
    return sum;
}

HOST_DEVICE float time_in_rounds(struct tally tally, int workers) {
    float rounds = (float)steps_to_cover(tally.large_tiles, workers);
    return rounds * quotient(tally.large_cost, float_max(tally.large_tiles, 1));
}

// The run lasts as long as its largest tile, as either kind's rounds of large tiles, and as a worker's share.
HOST_DEVICE float tally_time(struct tally full, struct tally thin, const struct tile_order *order) {
    struct tally all = tally_sum(full, thin);
    float spare_slots = (float)order->partial.slots - all.slots, workers = (float)order->workers;
    float last = !thin.tiles || (full.tiles && full.largest < thin.largest) ? full.largest : thin.largest;
    float share = quotient(all.cost, workers) + (all.tiles > workers ? TAIL_SHARE * last : 0);
    float at_worst = (float)steps_to_cover(all.tiles, order->workers) * all.largest;
    share = share < at_worst ? share : at_worst;
    float in_rounds = float_max(time_in_rounds(full, order->workers), time_in_rounds(thin, order->workers));
    float merge =
        MERGE_COST + MERGE_COST_A_PIECE * all.most_pieces + PIECE_COST * quotient(all.slots, workers);
    float time = float_max(all.largest, float_max(in_rounds, share)) + (all.slots ? merge : 0);
    return spare_slots < 0 ? 0x1p100f : order->forced_pieces ? spare_slots : time;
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
