// Numbers the tiles of a forward run. Schedulers hand out the numbers; this file says what each one means.
//
// A tile is `tile_rows` rows of one column. A column is one sequence and `pack` neighbouring query heads,
// whose rows alternate, so that they share each block of keys. Longer tiles come first. Columns are taken in
// sections whose keys and values fit the L2 cache together. Where a sequence's keys are cut into pieces (see
// pieces.h), each piece has its own copy of the sequence's tiles.
#pragma once

#include "kernels/device/shared/line.h"
#include "kernels/device/shared/sequence.h"

// One for each sequence of a ranked batch, longest tiles first.
struct ranked_sequence {
    int batch, pieces;
    int tiles_end; // the tiles of this sequence and of all before it
    int slots_end; // those among them that are pieces, and leave their results in the workspace
};

// Which piece of its tile this is. Piece 0 has the slot `first`, and piece i the slot base + i * stride.
struct piece {
    int index, count;
    int first, base, stride;
};

HOST_DEVICE int slot_of_piece(const struct piece *piece, int index) {
    return index ? piece->base + index * piece->stride : piece->first;
}

// What a piece leaves in its slot beside its results. A slot that is not used has a count of 0.
struct piece_note {
    struct piece piece;
    int first_row, rows, first_head;
    int query_slot, query_start;
};

struct partial_results {
    int slots;
    struct piece_note *notes;
    char *values;  // [slots, tile_q, head_dim_v] of the output's type
    float *masses; // [slots, tile_q, 2]
};

struct tile_order {
    int tile_rows;
    struct divisor pack;
    int splits;                      // tiles that share their rows and divide the output's columns
    int head_packs;                  // columns of a sequence
    int section_keys;                // a section's columns times their length; 0 for one column at a time
    int tiles;                       // exact, or a bound for a ranked batch
    struct ranked_sequence *ranking; // null unless the batch is packed or may be cut into pieces
    int *counter;                    // of the dynamic scheduler; null where tiles are dealt out instead
    int workers, forced_pieces;      // for choosing the pieces
    int abreast, lean_workers, gap;  // of a line; see line_walk.h
    struct partial_results partial;
};

struct tile_index {
    int m_block, head_pack, batch, split;
    struct piece piece;
    int begin, end, weight; // the piece's share of the keys
};

HOST_DEVICE int row_blocks(const struct tile_order *order, int seq_q) {
    return ceil_div(seq_q * order->pack.value, order->tile_rows);
}

// The rows of a column's tiles that no query fills.
HOST_DEVICE int spare_rows(const struct tile_order *order, int seq_q) {
    return row_blocks(order, seq_q) * order->tile_rows - seq_q * order->pack.value;
}

HOST_DEVICE int sequence_tiles(const struct tile_order *order, int seq_q) {
    return row_blocks(order, seq_q) * order->head_packs * order->splits;
}

// Whether sequence `a` is ranked before sequence `b`.
HOST_DEVICE bool ranks_before(int a, int length_a, int b, int length_b) {
    return length_a > length_b || (length_a == length_b && a < b);
}

HOST_DEVICE int tile_count(const struct attention_params *p, const struct tile_order *order) {
    return order->ranking ? int_min(order->ranking[p->batch - 1].tiles_end, order->tiles) : order->tiles;
}

// Leaves the column in head_pack. The short section goes first, which leaves a full one to even out the end.
HOST_DEVICE struct tile_index tile_in_sections(unsigned number, unsigned columns, unsigned blocks,
                                               unsigned section) {
    unsigned first_column = 0, width = columns % section;
    if (number >= width * blocks) {
        number -= width * blocks;
        first_column = width + number / (section * blocks) * section;
        number %= section * blocks;
        width = section;
    }
    struct tile_index tile = {(int)(blocks - 1 - number / width),
                              (int)(first_column + number % width),
                              0,
                              0,
                              {0, 1, 0, 0, 0},
                              0,
                              1,
                              1};
    return tile;
}

HOST_DEVICE int rank_of_tile(const struct ranked_sequence *ranking, int batch, int number) {
    int low = 0, high = batch - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (ranking[middle].tiles_end > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// For a number below tile_count(). `in_pieces` is a constant, so that other kernels pay nothing for them.
HOST_DEVICE struct tile_index tile_at(const struct attention_params *p, const struct tile_order *order,
                                      int number, bool in_pieces) {
    int columns = order->head_packs * p->batch, seq_q = p->max_seq_q, seq_k = p->max_seq_k;
    struct ranked_sequence sequence = {0, 1, 0, 0};
    int piece = 0, slot = 0;
    if (order->ranking) {
        int rank = rank_of_tile(order->ranking, p->batch, number);
        sequence = order->ranking[rank];
        slot = sequence.slots_end - (sequence.tiles_end - number);
        number -= rank ? order->ranking[rank - 1].tiles_end : 0;
        columns = order->head_packs;
        seq_q = query_extent(p, sequence.batch).length;
        seq_k = key_extent(p, sequence.batch).length;
    }
    if (in_pieces) {
        piece = (int)((unsigned)number / (unsigned)sequence_tiles(order, seq_q));
        number -= piece * sequence_tiles(order, seq_q);
        seq_k = (int)((unsigned)seq_k / (unsigned)sequence.pieces);
    }
    int section = int_clamp((int)((unsigned)order->section_keys / (unsigned)int_max(seq_k, 1)), 1, columns);
    int split_shift = order->splits - 1; // one or two splits
    struct tile_index tile =
        tile_in_sections(number >> split_shift, columns, row_blocks(order, seq_q), section);
    int later = (int)((unsigned)tile.head_pack / (unsigned)order->head_packs);
    tile.split = number & split_shift;
    tile.batch = sequence.batch + later;
    tile.head_pack -= later * order->head_packs;
    int stride = sequence_tiles(order, seq_q), first_slot = slot - piece * stride;
    struct piece which = {piece, sequence.pieces, first_slot, first_slot, stride};
    tile.piece = which;
    tile.begin = piece;
    tile.end = piece + 1;
    tile.weight = sequence.pieces;
    return tile;
}

// The static scheduler's deal. Odd rounds run backwards, so that long and short tiles even out.
HOST_DEVICE int dealt_tile(int worker, int workers, int round) {
    return round * workers + (round & 1 ? workers - 1 - worker : worker);
}
