// The line of a balanced run; see decode_order.h.
#pragma once

#include "kernels/device/decode/team.cuh"
#include "kernels/device/tile/line.cuh"

DEVICE int weight_of(const attention_params &p, const decode_order &order, int keys) {
    return sequence_weight(&order, tile_bound(&p, &order, keys, TILE_K));
}

struct WeighKeys {
    const attention_params &p;
    const decode_order &order;

    DEVICE int operator()(int batch) const {
        return weight_of(p, order, key_extent(&p, batch).length);
    }
};

struct Line : MeasuredLine<WeighKeys> {
    bool even = true; // whether to cut every sequence alike instead

    DEVICE Line(const attention_params &p, const decode_order &order) : MeasuredLine{p.batch, {p, order}} {}

    DEVICE void measure() {
        // The loop would otherwise wait for memory once for every 32 sequences.
        if (sequences > 32 && weigh.p.cache_seqlens && 8 * threadIdx.x < sequences)
            prefetch_global(weigh.p.cache_seqlens + 8 * threadIdx.x);
        MeasuredLine::measure();
        even = weigh.order.may_be_even && nearly_equal(heaviest, total, sequences);
    }
};
