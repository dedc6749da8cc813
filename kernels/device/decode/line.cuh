// The line of a balanced run (see decode_order.h), measured from the lengths on the device. Every warp
// measures it for itself, which needs no barrier and no kernel in front.
#pragma once

#include "kernels/device/decode/team.cuh"

DEVICE int weight_of(const attention_params &p, const decode_order &order, const cell &sequence) {
    return sequence_weight(&order,
                           tile_bound(&p, &order, sequence.visible.end - sequence.visible.begin, TILE_K));
}

struct Line {
    const attention_params &p;
    const decode_order &order;
    column heads;
    int total = 0;

    DEVICE Line(const attention_params &p, const decode_order &order, column heads)
        : p(p), order(order), heads(heads) {}

    DEVICE void measure() {
        // The loop would otherwise wait for memory once for every 32 sequences.
        if (p.cache_seqlens && 8 * threadIdx.x < p.batch)
            prefetch_global(p.cache_seqlens + 8 * threadIdx.x);
        NO_UNROLL
        for (int first = 0; first < p.batch; first += 32)
            total += __reduce_add_sync(ALL_LANES, lane_weight(first));
    }

    struct Stretch {
        int batch, begin, end;
    };

    // The sequence that holds a point of the line.
    DEVICE Stretch sequence_at(int point) const {
        NO_UNROLL
        for (int first = 0, before = 0;; first += 32) {
            int weight = lane_weight(first), end = weight;
            UNROLL
            for (int distance = 1; distance < 32; distance *= 2) {
                int lower = __shfl_up_sync(ALL_LANES, end, distance);
                end += lane_index() >= distance ? lower : 0;
            }
            end += before;
            int passed = __popc(__ballot_sync(ALL_LANES, end <= point));
            if (passed < 32 || first + 32 >= p.batch)
                return {first + passed, __shfl_sync(ALL_LANES, end - weight, passed),
                        __shfl_sync(ALL_LANES, end, passed)};
            before = __shfl_sync(ALL_LANES, end, 31);
        }
    }

  private:
    DEVICE int lane_weight(int first) const {
        int batch = first + lane_index();
        return batch < p.batch ? weight_of(p, order, cell_at(MASK, &p, &order, heads, batch)) : 0;
    }
};
