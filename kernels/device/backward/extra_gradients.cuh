// The gradients of the tensors that the user's score function reads, which are added up in global memory.
#pragma once

#include "kernels/device/score/logit.cuh"
#include "kernels/device/tile/fragment.cuh"

// Many scores often read one element, so a lane first adds up the terms that come in a row for the same one.
struct GradientSum {
    float *element = nullptr, sum = 0;

    DEVICE void add(float *to, float term) {
        if (to != element)
            flush();
        sum = to != element ? term : sum + term;
        element = to;
    }

    // The whole warp calls it.
    DEVICE void finish() {
        if (__all_sync(ALL_LANES, (u64)element == __shfl_sync(ALL_LANES, (u64)element, 0))) {
            sum = warp_sum(sum);
            sum = lane_index() ? 0 : sum;
        }
        flush();
    }

  private:
    DEVICE void flush() const {
        if (element && sum != 0)
            asm volatile("red.global.add.f32 [%0], %1;" ::"l"(element), "f"(sum));
    }
};

// The order in which to visit a fragment's N elements, so that those with the same q - k come together.
DEVICE constexpr int along_diagonals(int turn, int n) {
    int group = turn / 4, odd = turn / 2 % 2;
    return turn % 2 ? (4 * group + 6 + odd) % n : 4 * group + odd;
}

// All threads of the grid call it.
DEVICE void clear_extra_gradients(const attention_params &p) {
    for (const extra *of = extras_of(p); of != extras_of(p) + EXTRA_COUNT; of++) {
        u64 count = of->gradient != nullptr;
        for (u32 last : of->last)
            count *= last + 1;
        for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += (u64)gridDim.x * blockDim.x)
            of->gradient[i] = 0;
    }
}
