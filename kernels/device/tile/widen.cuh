// FP8 values as 16-bit ones, by instructions that sm_80 has too. Reads the spec's OUT_DTYPE.
#pragma once

#include "kernels/device/ptx/basics.cuh"

// Bytes LOW and HIGH of a word of e4m3 values as a pair of OUT_DTYPE, exactly.
template <int LOW, int HIGH> DEVICE u32 widen_pair(u32 word) {
    constexpr int SIGN_OF = 8, SHIFT = OUT_DTYPE == TYPE_FP16 ? 7 : 4;
    constexpr u32 FIELDS = 0x80008000 | 0x007f007f << SHIFT, LARGEST = 0x007e007e << SHIFT;
    u32 pair, nan;
    asm("prmt.b32 %0, %1, 0, %2;"
        : "=r"(pair)
        : "r"(word), "n"(LOW | (LOW | SIGN_OF) << 4 | HIGH << 8 | (HIGH | SIGN_OF) << 12));
    pair = pair << SHIFT & FIELDS;
    // All ones, which is NaN in either type, where the magnitude's bits are past those of 448.
    asm("{.reg .b32 size; abs.f16x2 size, %1; set.gt.u32.f16x2 %0, size, %2;}"
        : "=r"(nan)
        : "r"(pair), "r"(LARGEST));
    // With the fields in place, a product with 2^8 or 2^120 corrects the exponent's bias.
    if constexpr (OUT_DTYPE == TYPE_FP16)
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(0x5c005c00), "r"(nan));
    else
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(0x7b807b80), "r"(nan));
    return pair;
}
