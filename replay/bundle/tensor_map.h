// From a call of cuTensorMapEncodeTiled to what a bundle keeps of it.
#pragma once

#include "replay/bundle/bundle.h"

// The function's arguments, in order.
struct tensor_map_call {
    void *out;
    unsigned type, rank;
    uint64_t address;
    const uint64_t *sizes, *strides;
    const unsigned *box, *steps;
    unsigned interleave, swizzle, promotion, fill;
};

static inline struct bundle_tensor_map tensor_map_of_call(const struct tensor_map_call *call) {
    struct bundle_tensor_map map = {.address = call->address,
                                    .type = call->type,
                                    .rank = call->rank,
                                    .interleave = call->interleave,
                                    .swizzle = call->swizzle,
                                    .promotion = call->promotion,
                                    .fill = call->fill};
    for (unsigned i = 0; i < call->rank && i < TENSOR_MAP_RANK; i++) {
        map.sizes[i] = call->sizes[i];
        map.strides[i] = i + 1 < call->rank ? call->strides[i] : 0;
        map.box[i] = call->box[i];
        map.steps[i] = call->steps[i];
    }
    return map;
}
