// The kernel behind a run that may have cut sequences into pieces. Each piece of a tile answers for an equal
// share of the tile's items, so that all slots cost about the same.
#pragma once

#include "kernels/device/shared/pieces.h"
#include "kernels/device/tile/destination.cuh"

#if SPLIT_KEYS
constexpr int SLOT_BLOCKS = (TILE_Q * ROW_ITEMS + 8 * MERGE_PIECES_THREADS - 1) / (8 * MERGE_PIECES_THREADS);

DEVICE int stored_row(const piece_note &note, int row, int index) {
    return slot_of_piece(&note.piece, index) * TILE_Q + row;
}

DEVICE uint2 stored_values(const tile_order &order, int row, int column) {
    return __ldcg((const uint2 *)(order.partial.values + 2 * (row * HEAD_DIM_V + column)));
}

DEVICE Mass stored_mass(const tile_order &order, int row) {
    return load_mass((const Mass *)order.partial.masses + row);
}

DEVICE Piece stored_piece(const tile_order &order, const piece_note &note, Item item, int index) {
    int row = stored_row(note, item.row, index);
    return {unpack_values<OUT_DTYPE>(stored_values(order, row, item.column)), stored_mass(order, row)};
}

DEVICE Destination destination_of(const attention_params &p, const tile_order &order, const piece_note &note,
                                  Item item, bool wanted) {
    int row = note.first_row + item.row, token = divide(row, order.pack);
    return {p,
            note.query_slot,
            note.query_start + token,
            note.first_head + row - token * order.pack.value,
            item.column,
            wanted};
}

// Calls merge(first) for each of this warp's runs of WARP_ITEMS items.
template <int WARP_ITEMS, class Merge>
DEVICE void for_each_run(const piece_note &note, int part, Merge merge) {
    int warp = (threadIdx.x / 32 * SLOT_BLOCKS + part) * note.piece.count + note.piece.index;
    int warps = MERGE_PIECES_THREADS / 32 * SLOT_BLOCKS * note.piece.count;
    NO_UNROLL
    for (int first = warp * WARP_ITEMS; first < note.rows * ROW_ITEMS; first += warps * WARP_ITEMS)
        merge(first);
}

// A lane takes ITEMS items, with all their pieces. They lie in one row, and so share its weights and
// addresses.
template <int ITEMS, int PIECES>
DEVICE void merge_few(const attention_params &p, const tile_order &order, const piece_note &note, int part) {
    constexpr u32 ROW_LANES = ROW_ITEMS / ITEMS;
    for_each_run<32 * ITEMS>(note, part, [&](int first) {
        u32 lane = first / ITEMS + lane_index();
        if (lane >= note.rows * ROW_LANES)
            return;
        auto item = [&](int i) { return Item(lane / ROW_LANES, lane % ROW_LANES + i * ROW_LANES); };
        Mass masses[PIECES];
        uint2 values[ITEMS][PIECES];
        UNROLL
        for (int index = 0; index < PIECES; index++) {
            int row = stored_row(note, item(0).row, index);
            masses[index] = index < note.piece.count ? stored_mass(order, row) : Mass::none();
            UNROLL
            for (int i = 0; i < ITEMS; i++)
                values[i][index] =
                    index < note.piece.count ? stored_values(order, row, item(i).column) : uint2{0, 0};
        }
        Destination row_start = destination_of(p, order, note, item(0), true);
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            Piece pieces[PIECES];
            UNROLL
            for (int index = 0; index < PIECES; index++)
                pieces[index] = {unpack_values<OUT_DTYPE>(values[i][index]), masses[index]};
            WeightedSum sum;
            sum.add(pieces);
            (i ? row_start.moved(p, item(0).column, item(i).column) : row_start).store(sum);
        }
    });
}

// LANES lanes share an item's pieces.
template <int LANES>
DEVICE void merge_many(const attention_params &p, const tile_order &order, const piece_note &note, int part) {
    constexpr int WARP_ITEMS = 32 / LANES;
    for_each_run<WARP_ITEMS>(note, part, [&](int first) {
        int index = first + lane_index() % WARP_ITEMS, end = note.rows * ROW_ITEMS;
        Item item(min(index, end - 1));
        WeightedSum sum = sum_all<8>(lane_index() / WARP_ITEMS, LANES, note.piece.count,
                                     [&](int piece) { return stored_piece(order, note, item, piece); });
        sum.add_other_lanes<WARP_ITEMS>();
        destination_of(p, order, note, item, index < end && lane_index() < WARP_ITEMS).store(sum);
    });
}

extern "C" __global__ void __launch_bounds__(MERGE_PIECES_THREADS, MERGE_PIECES_BLOCKS_PER_SM)
    kerf_merge_pieces(const __grid_constant__ attention_params p, const __grid_constant__ tile_order order) {
    let_next_kernel_start();
    // The main kernel lets this one start only once the ranking is complete.
    int slots = order.ranking ? __ldcg(&order.ranking[p.batch - 1].slots_end) : order.partial.slots;
    // Blocks without work make room at once. The first stays, since what follows counts on the main kernel's
    // end.
    if (blockIdx.x && blockIdx.x >= slots * SLOT_BLOCKS)
        return;
    wait_for_previous_kernel();
    if (int unit = blockIdx.x + threadIdx.x * gridDim.x; unit < slots * SLOT_BLOCKS)
        prefetch_near(order.partial.notes + unit / SLOT_BLOCKS);
    NO_UNROLL
    for (int unit = blockIdx.x; unit < slots * SLOT_BLOCKS; unit += gridDim.x) {
        piece_note note = order.partial.notes[unit / SLOT_BLOCKS];
        int part = unit % SLOT_BLOCKS;
        if (note.piece.count > 16)
            merge_many<4>(p, order, note, part);
        else if (note.piece.count > 8)
            merge_many<2>(p, order, note, part);
        else if (note.piece.count > 4)
            merge_few<1, 8>(p, order, note, part);
        else if (note.piece.count > 2)
            merge_few<2, 4>(p, order, note, part);
        else if (note.piece.count)
            merge_few<4, 2>(p, order, note, part);
    }
}
#endif
