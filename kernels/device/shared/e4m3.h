// FP8 (e4m3) by integer arithmetic, since sm_80 has no instructions for it.
#pragma once

#include "kernels/device/shared/arithmetic.h"

union float_bits {
    float value;
    unsigned bits;
};

HOST_DEVICE float e4m3_decode(unsigned byte) {
    union float_bits wide;
    wide.bits = (byte & 0x80) << 24 | ((byte & 0x7f) == 0x7f ? 0x7fc00000 : (byte & 0x7f) << 20);
    return wide.value * 0x1p120f;
}

// Rounds to nearest even, and saturates at 448.
HOST_DEVICE unsigned e4m3_encode(float value) {
    union float_bits wide = {value};
    unsigned sign = wide.bits >> 24 & 0x80;
    wide.bits &= 0x7fffffff;
    if (wide.bits > 0x7f800000)
        return sign | 0x7f;
    if (wide.value >= 448)
        return sign | 0x7e;
    if (wide.value < 0x1p-6f) {
        wide.value += 0x1p14f; // whose last place is the step between subnormals
        return sign | (wide.bits & 0xf);
    }
    return sign | (((wide.bits + 0x7ffff + (wide.bits >> 20 & 1)) >> 20) - (120 << 3));
}
