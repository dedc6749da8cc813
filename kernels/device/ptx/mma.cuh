// The warp-wide matrix instruction of sm_80 and later.
#pragma once

#include "kernels/device/ptx/basics.cuh"

#define MMA_16x8x16(type)                                                                                    \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                                       \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                    \
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                             \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// sum (16x8, four registers) += a (16x16, four) * b (16x8, two)
template <int TYPE> DEVICE void mma(float *sum, const u32 *a, const u32 *b) {
    if constexpr (TYPE == TYPE_FP16)
        MMA_16x8x16("f16");
    else
        MMA_16x8x16("bf16");
}
