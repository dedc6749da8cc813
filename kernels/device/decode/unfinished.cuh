// Sequences that were cut, and whose pieces meet in the workspace. The block that opened one sees to it.
#pragma once

#include "kernels/device/decode/line.cuh"
#include "kernels/device/decode/results.cuh"

struct Unfinished {
    int batch, pieces;
};

// The sequence that a part opened and left to others, or one with a single piece if there is none.
DEVICE Unfinished opened_by(const attention_params &p, const decode_order &order, int part) {
    Line line(p, order);
    line.measure();
    if (line.even) {
        int batch = divide(part, order.pieces);
        return {batch, part > batch * order.pieces.value ? 1 : order.pieces.value};
    }
    Stretch last = line.sequence_at(part_start(line.total, order.parts, part + 1) - 1);
    bool opens = last.begin >= part_start(line.total, order.parts, part);
    return {last.batch, opens ? part_holding(line.total, order.parts, last.end - 1) - part + 1 : 1};
}

// Piece i of the sequence that this block opened.
DEVICE Piece stored_piece(const decode_order &order, Item item, int i) {
    int slot = partial_slot(blockIdx.x + i, i == 0);
    return {__ldcg(partial_values(order, slot, item)), load_mass(partial_mass(order, slot, item))};
}

// A balanced column that is one cluster needs no second kernel. All its blocks call this.
DEVICE void finish_in_cluster(Work &work, int part) {
#if __CUDA_ARCH__ >= 900
    Unfinished sequence = opened_by(work.p, work.order, part);
    work.sequence = cell_at(MASK, &work.p, &work.order, work.heads, sequence.batch);
    cluster_sync();
    NO_UNROLL
    for (int index = threadIdx.x; sequence.pieces > 1 && index < work.sequence.rows * ROW_ITEMS;
         index += THREADS) {
        Item item(index);
        auto piece_at = [&](int i) { return stored_piece(work.order, item, i); };
        destination_of(work, item, true).store(sum_all<MAX_CLUSTER>(0, 1, sequence.pieces, piece_at));
    }
#endif
}
