// Numbers the tiles of a forward run. Schedulers hand out the numbers; this file says what each one means.
//
// A tile is `tile_rows` rows of one column. A column is one sequence and 2^pack_log2 neighbouring query
// heads, whose rows alternate, so that they share each block of keys. Longer tiles come first. Columns
// are taken in sections whose keys and values fit the L2 cache together.
#pragma once

#include "kernels/device/shared/sequence.h"

// One for each sequence of a packed batch, longest first.
struct ranked_sequence {
    int batch;
    int tiles_end; // the tiles of this sequence and of all before it
};

struct tile_order {
    int tile_rows, pack_log2;
    int splits;                      // tiles that share their rows and divide the output's columns
    int head_packs;                  // columns of a sequence
    int section_keys;                // a section's columns times their length; 0 for one column at a time
    int tiles;                       // exact, or a bound for a packed batch
    struct ranked_sequence *ranking; // null unless the batch is packed
    int *counter;                    // of the dynamic scheduler; null where tiles are dealt out instead
};

struct tile_index {
    int m_block, head_pack, batch, split;
};

HOST_DEVICE int row_blocks(const struct tile_order *order, int seq_q) {
    return ceil_div(seq_q << order->pack_log2, order->tile_rows);
}

// The rows of a column's tiles that no query fills.
HOST_DEVICE int spare_rows(const struct tile_order *order, int seq_q) {
    return row_blocks(order, seq_q) * order->tile_rows - (seq_q << order->pack_log2);
}

HOST_DEVICE int sequence_tiles(const struct tile_order *order, int seq_q) {
    return row_blocks(order, seq_q) * order->head_packs * order->splits;
}

// Whether sequence `a` is ranked before sequence `b`.
HOST_DEVICE bool ranks_before(int a, int seq_k_a, int b, int seq_k_b) {
    return seq_k_a > seq_k_b || (seq_k_a == seq_k_b && a < b);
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
    struct tile_index tile = {(int)(blocks - 1 - number / width), (int)(first_column + number % width), 0, 0};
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

// For a number below tile_count().
HOST_DEVICE struct tile_index tile_at(const struct attention_params *p, const struct tile_order *order,
                                      int number) {
    int batch = 0, columns = order->head_packs * p->batch, seq_q = p->max_seq_q, seq_k = p->max_seq_k;
    if (order->ranking) {
        int rank = rank_of_tile(order->ranking, p->batch, number);
        number -= rank ? order->ranking[rank - 1].tiles_end : 0;
        batch = order->ranking[rank].batch;
        columns = order->head_packs;
        seq_q = query_extent(p, batch).length;
        seq_k = key_extent(p, batch).length;
    }
    int section = int_clamp((int)((unsigned)order->section_keys / (unsigned)int_max(seq_k, 1)), 1, columns);
    int split_shift = order->splits - 1; // one or two splits
    struct tile_index tile =
        tile_in_sections(number >> split_shift, columns, row_blocks(order, seq_q), section);
    int sequence = (int)((unsigned)tile.head_pack / (unsigned)order->head_packs);
    tile.split = number & split_shift;
    tile.batch = batch + sequence;
    tile.head_pack -= sequence * order->head_packs;
    return tile;
}

// The static scheduler's deal. Odd rounds run backwards, so that long and short tiles even out.
HOST_DEVICE int dealt_tile(int worker, int workers, int round) {
    return round * workers + (round & 1 ? workers - 1 - worker : worker);
}
