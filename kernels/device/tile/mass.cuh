// The sum of a row's weights. As one float, the LSE, it would lose the number of keys beside a large logit.
#pragma once

#include "kernels/device/ptx/basics.cuh"

constexpr float LARGEST_FLOAT = 0x1.fffffep127f;

// total * 2^top. `top` is finite, so that sums over no keys need no branch.
struct alignas(8) Mass {
    float top, total;

    static DEVICE Mass none() {
        return {-LARGEST_FLOAT, 0};
    }
    static DEVICE Mass of_logit(float logit) {
        return logit == NEGATIVE_INFINITY ? none() : Mass{logit * LOG2_E, 1};
    }
    DEVICE float lse() const {
        return (top + fast_log2(total)) * LN_2;
    }
    DEVICE float reciprocal() const {
        return total == 0 ? 0 : fast_reciprocal(total);
    }
};
