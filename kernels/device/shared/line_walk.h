// The line scheduler's arithmetic. Where all sequences have the same few tiles, each of those gets its own
// workers, which take equal parts of the batch's line (see line.h). That needs no kernel in front, and
// balances better than pieces of one length.
//
// The workers of a part go abreast: one for each block of rows of `order->abreast` columns. A sequence stands
// on the line once for each such group of its columns, after `order->gap` blocks for the time that it takes
// to start a tile. If the last block of rows has work for one warpgroup only, the last `order->lean_workers`
// take it on a line of their own, in longer parts.
#pragma once

#include "kernels/device/shared/pieces.h"

// What a worker takes of each group of columns that its part meets.
struct line_seat {
    int part, parts;
    int part_workers;
    int m_block, column;
};

struct line_walk {
    struct line_seat seat;
    int length;              // of a part
    int batch, first_column; // the next group of columns
    int start;               // where it starts on the line
};

HOST_DEVICE struct line_seat seat_of(const struct attention_params *p, const struct tile_order *order,
                                     int worker) {
    int blocks = row_blocks(order, p->max_seq_q), full_workers = order->workers - order->lean_workers;
    bool lean = worker >= full_workers;
    unsigned index = (unsigned)(lean ? worker - full_workers : worker),
             team = (unsigned)(lean ? order->lean_workers : full_workers),
             rows = (unsigned)(lean ? 1 : blocks - (order->lean_workers > 0)),
             part_workers = rows * (unsigned)order->abreast;
    struct line_seat seat = {(int)(index / part_workers), (int)(team / part_workers), (int)part_workers,
                             lean ? blocks - 1 : (int)(index % rows), (int)(index % part_workers / rows)};
    return seat;
}

// Of one group of columns, with its gap.
HOST_DEVICE int line_weight(int mask_kind, const struct attention_params *p, const struct tile_order *order,
                            int batch, int tile_k) {
    int seq_k = key_extent(p, batch).length;
    return blocks_seen(mask_kind, p, seq_k - p->max_seq_q, seq_k - 1, seq_k, tile_k) + order->gap;
}

HOST_DEVICE int column_groups(const struct tile_order *order) {
    return (int)((unsigned)order->head_packs / (unsigned)order->abreast);
}

HOST_DEVICE int part_length(const struct tile_order *order, int total, int parts) {
    return int_max(ceil_div(total, parts), order->gap + 1);
}

// From the sequence in which the worker's part begins. `start` and `end` are those of all its groups.
HOST_DEVICE struct line_walk walk_from(const struct tile_order *order, struct line_seat seat, int length,
                                       int batch, int start, int end) {
    unsigned weight = (unsigned)int_max((int)((unsigned)(end - start) / (unsigned)column_groups(order)), 1);
    int passed = (int)((unsigned)(seat.part * length - start) / weight);
    struct line_walk walk = {seat, length, batch, passed * order->abreast, start + passed * (int)weight};
    return walk;
}

HOST_DEVICE bool walk_has_ended(const struct attention_params *p, const struct tile_order *order,
                                const struct line_walk *walk) {
    return walk->batch >= p->batch || walk->start + order->gap >= (walk->seat.part + 1) * walk->length;
}

HOST_DEVICE void walk_on(const struct tile_order *order, struct line_walk *walk, int weight) {
    walk->start += weight;
    walk->first_column += order->abreast;
    if (walk->first_column == order->head_packs) {
        walk->first_column = 0;
        walk->batch++;
    }
}

// Where the walk has come to, for the block with this number. A worker has `cluster` blocks.
HOST_DEVICE struct tile_index tile_on_line(const struct tile_order *order, const struct line_walk *walk,
                                           int weight, int block, int cluster) {
    int part = walk->seat.part, part_blocks = walk->seat.part_workers * cluster;
    int start = walk->start + order->gap, begin = part * walk->length - start;
    int first_part = (int)((unsigned)start / (unsigned)walk->length),
        last_part = (int)((unsigned)(walk->start + weight - 1) / (unsigned)walk->length),
        opener = block - (part - first_part) * part_blocks;
    struct piece piece = {part - first_part, last_part - first_part + 1, partial_slot(opener, true),
                          partial_slot(opener, false), partial_slot(part_blocks, false)};
    struct tile_index tile = {walk->seat.m_block,
                              walk->first_column + walk->seat.column,
                              walk->batch,
                              0,
                              piece,
                              int_max(begin, 0),
                              begin + walk->length,
                              weight - order->gap};
    return tile;
}
