// A line (see shared/line.h), measured from the lengths on the device. A warp measures it for itself, which
// needs no barrier and no kernel in front. weigh(batch) gives a sequence's weight.
#pragma once

#include "kernels/device/ptx/basics.cuh"

struct Stretch {
    int batch, begin, end;
};

template <class Weigh> struct MeasuredLine {
    int sequences;
    Weigh weigh;
    int total = 0, heaviest = 0;
    int first_weight = 0; // of this lane's sequence among the first 32

    DEVICE MeasuredLine(int sequences, Weigh weigh) : sequences(sequences), weigh(weigh) {}

    // Goes backwards, so that the first sequences' weights stay at hand.
    DEVICE void measure() {
        NO_UNROLL
        for (int first = (sequences - 1) & ~31; first >= 0; first -= 32) {
            first_weight = lane_weight(first);
            total += __reduce_add_sync(ALL_LANES, first_weight);
            heaviest = max(heaviest, __reduce_max_sync(ALL_LANES, first_weight));
        }
    }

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
            if (passed < 32 || first + 32 >= sequences)
                return {first + passed, __shfl_sync(ALL_LANES, end - weight, passed),
                        __shfl_sync(ALL_LANES, end, passed)};
            before = __shfl_sync(ALL_LANES, end, 31);
        }
    }

  private:
    DEVICE int lane_weight(int first) const {
        int batch = first + lane_index();
        return weigh(min(batch, sequences - 1)) * (batch < sequences);
    }
};
