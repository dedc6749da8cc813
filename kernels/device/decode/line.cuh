// The line of a balanced run (see decode_order.h), measured from the lengths on the device. Every warp
// measures it for itself, which needs no barrier and no kernel in front.
#pragma once

#include "kernels/device/decode/team.cuh"

DEVICE int weight_of(const attention_params &p, const decode_order &order, int keys) {
    return sequence_weight(&order, tile_bound(&p, &order, keys, TILE_K));
}

struct Line {
    const attention_params &p;
    const decode_order &order;
    int total = 0;
    bool even = true;     // whether to cut every sequence alike instead
    int first_weight = 0; // of this lane's sequence among the first 32

    DEVICE Line(const attention_params &p, const decode_order &order) : p(p), order(order) {}

    // Goes backwards, so that the first sequences' weights stay at hand.
    DEVICE void measure() {
        int heaviest = 0;
        // The loop would otherwise wait for memory once for every 32 sequences.
        if (p.batch > 32 && p.cache_seqlens && 8 * threadIdx.x < p.batch)
            prefetch_global(p.cache_seqlens + 8 * threadIdx.x);
        NO_UNROLL
        for (int first = (p.batch - 1) & ~31; first >= 0; first -= 32) {
            first_weight = lane_weight(first);
            total += __reduce_add_sync(ALL_LANES, first_weight);
            heaviest = max(heaviest, __reduce_max_sync(ALL_LANES, first_weight));
        }
        even = order.may_be_even && nearly_equal(heaviest, total, p.batch);
    }

    struct Stretch {
        int batch, begin, end;
    };

    // The sequence that holds a point of the line.
    DEVICE Stretch sequence_at(int point) const {
        NO_UNROLL
        for (int first = 0, before = 0, weight = first_weight;; first += 32, weight = lane_weight(first)) {
            int end = weight;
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
        return batch < p.batch ? weight_of(p, order, key_extent(&p, batch).length) : 0;
    }
};
