// How a decode run is divided among blocks.
//
// A column is one tile of query rows of one KV head, taken across the whole batch. Each column is cut into
// the same number of parts, one for each block, in one of two ways:
//
//   even      Every sequence is cut into `pieces`, which take turns at its tiles. Where the blocks of a
//             sequence form a cluster, they merge in it.
//   balanced  The sequences are laid end to end, each as long as its weight, and that line is cut into equal
//             parts. The sequences that a cut went through are merged by a second kernel, or by the column's
//             blocks if they form a cluster.
//
// When the host cannot tell which will do, the blocks decide from the lengths. All columns are cut alike, so
// neighbouring heads of the cache are read at about the same time.
#pragma once

#include "kernels/device/shared/line.h"
#include "kernels/device/shared/sequence.h"

// What starting and ending a sequence costs a block, in tiles of keys.
#define SEQUENCE_OVERHEAD 8
#define MAX_CLUSTER 8
#define MERGE_THREADS 128
#define MERGE_BLOCKS_PER_SM 5
#define MERGE_LANES 4   // that share the pieces of four output values, where there are many
#define MERGE_AT_ONCE 8 // pieces that a lane of the merging kernel reads together

struct decode_order {
    struct divisor pack;      // query heads that share a tile of rows
    struct divisor row_tiles; // for each pack of heads
    int tile_rows;
    struct divisor parts;  // of a column
    struct divisor pieces; // of a sequence that is cut evenly
    bool may_be_even;      // parts is batch * pieces
    bool may_be_balanced;
    int cluster;      // the pieces of a sequence or, if the run may be balanced, the parts of a column or 1
    bool keeps_pace;  // see convoy.cuh
    bool evict_first; // L2 drops the keys before what it held already
    int guess_stride; // between the rows of a paged cache that are fetched on a guess; 0 for no guessing
    int zero;         // that the compiler cannot see
    int merge_lanes;  // in the merging kernel: 1 or MERGE_LANES
    int reach;        // the most keys that count towards a sequence's weight
    int weight_shift, least_weight;    // keep the line within an int, and no part of it empty
    struct divisor block_tiles;        // tiles of keys in a block of a sparse selection
    float *partial_out, *partial_mass; // [slots, tile_rows, head_dim_v] and [slots, tile_rows, 2]
};

struct column {
    int first_head, kv_head, first_row;
};

HOST_DEVICE struct column column_at(const struct attention_params *p, const struct decode_order *order,
                                    int index) {
    int head_pack = divide(index, order->row_tiles), first_head = head_pack * order->pack.value;
    struct column column = {first_head, divide(first_head, p->group),
                            (index - head_pack * order->row_tiles.value) * order->tile_rows};
    return column;
}

struct query_row {
    int token, head;
};

HOST_DEVICE struct query_row column_row(const struct decode_order *order, struct column column, int row) {
    int index = column.first_row + row, token = divide(index, order->pack);
    struct query_row result = {token, column.first_head + index - token * order->pack.value};
    return result;
}

// One sequence of a column.
struct cell {
    int batch;
    struct extent queries, keys;
    int rows;             // of the tile that hold a query
    struct range visible; // the keys that any of them sees; end >= begin
};

HOST_DEVICE struct cell cell_at(int mask_kind, const struct attention_params *p,
                                const struct decode_order *order, struct column column, int batch) {
    struct cell cell = {batch, query_extent(p, batch), key_extent(p, batch), 0, {0, 0}};
    cell.rows = int_clamp(cell.queries.length * order->pack.value - column.first_row, 0, order->tile_rows);
    if (cell.rows) {
        int shift = cell.keys.length - cell.queries.length;
        int first = column_row(order, column, 0).token, last = column_row(order, column, cell.rows - 1).token;
        cell.visible.begin = visible_keys(mask_kind, &p->mask, first + shift, cell.keys.length).begin;
        cell.visible.end = int_max(visible_keys(mask_kind, &p->mask, last + shift, cell.keys.length).end,
                                   cell.visible.begin);
    }
    return cell;
}

// The most tiles that a sequence with so many keys can cost. A mask's density is not known here.
HOST_DEVICE int tile_bound(const struct attention_params *p, const struct decode_order *order, int keys,
                           int tile_keys) {
    int tiles = ceil_div(int_min(keys, order->reach), tile_keys);
    long long listed = (long long)p->selection.max_selected * order->block_tiles.value;
    return p->selection.indices && listed < tiles ? (int)listed : tiles;
}

HOST_DEVICE int sequence_weight(const struct decode_order *order, int tiles) {
    return int_max((tiles >> order->weight_shift) + SEQUENCE_OVERHEAD, order->least_weight);
}

// Blocks that finish early leave their bandwidth to the others, so a little imbalance costs nothing.
HOST_DEVICE bool nearly_equal(int heaviest, int total, int batch) {
    return 4LL * heaviest * batch <= 5LL * total;
}

// Where a part starts on a line of length `total`: total * part / parts, without 64-bit division.
HOST_DEVICE int part_start(int total, struct divisor parts, int part) {
    int whole = divide(total, parts);
    return whole * part + divide((total - whole * parts.value) * part, parts);
}

// The part that holds a point of the line.
HOST_DEVICE int part_holding(int total, struct divisor parts, int point) {
    return (int)(((point + 1LL) * parts.value - 1) / total);
}

// The stretch [begin, end) out of a sequence's `weight`; or, if even, piece `begin` out of `weight`.
struct share {
    int begin, end, weight;
    bool even;
};

// first, first + step and so on, below end.
struct tile_walk {
    int first, step, end;
};

// The teams of a block take turns at its tiles.
HOST_DEVICE struct tile_walk team_tiles(struct share share, int tiles, int team, int teams) {
    struct tile_walk walk = {share.begin * teams + team, share.weight * teams, tiles};
    if (!share.even) {
        walk.first = share_bound(share.begin, share.weight, tiles) + team;
        walk.step = teams;
        walk.end = share_bound(share.end, share.weight, tiles);
    }
    return walk;
}
