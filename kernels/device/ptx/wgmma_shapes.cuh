// The wgmma instruction for each width. Inline PTX must spell out every accumulator register, so the
// operand lists are built up by the preprocessor. Use it through wgmma.cuh.
#pragma once

#include "kernels/device/ptx/basics.cuh"

#define SUM_TEXT_8 "%0, %1, %2, %3"
#define SUM_TEXT_16 SUM_TEXT_8 ", %4, %5, %6, %7"
#define SUM_TEXT_32 SUM_TEXT_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define SUM_TEXT_48 SUM_TEXT_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define SUM_TEXT_64 SUM_TEXT_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define SUM_TEXT_80 SUM_TEXT_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define SUM_TEXT_96 SUM_TEXT_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define SUM_TEXT_112 SUM_TEXT_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define SUM_TEXT_128 SUM_TEXT_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define SUM_TEXT_144 SUM_TEXT_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define SUM_TEXT_160 SUM_TEXT_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define SUM_TEXT_176 SUM_TEXT_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define SUM_TEXT_192 SUM_TEXT_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define SUM_TEXT_208 SUM_TEXT_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define SUM_TEXT_224 SUM_TEXT_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define SUM_TEXT_240 SUM_TEXT_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define SUM_TEXT_256 SUM_TEXT_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define SUM_FOUR(i) "+f"(sum[i]), "+f"(sum[(i) + 1]), "+f"(sum[(i) + 2]), "+f"(sum[(i) + 3])
#define SUM_8 SUM_FOUR(0)
#define SUM_16 SUM_8, SUM_FOUR(4)
#define SUM_32 SUM_16, SUM_FOUR(8), SUM_FOUR(12)
#define SUM_48 SUM_32, SUM_FOUR(16), SUM_FOUR(20)
#define SUM_64 SUM_48, SUM_FOUR(24), SUM_FOUR(28)
#define SUM_80 SUM_64, SUM_FOUR(32), SUM_FOUR(36)
#define SUM_96 SUM_80, SUM_FOUR(40), SUM_FOUR(44)
#define SUM_112 SUM_96, SUM_FOUR(48), SUM_FOUR(52)
#define SUM_128 SUM_112, SUM_FOUR(56), SUM_FOUR(60)
#define SUM_144 SUM_128, SUM_FOUR(64), SUM_FOUR(68)
#define SUM_160 SUM_144, SUM_FOUR(72), SUM_FOUR(76)
#define SUM_176 SUM_160, SUM_FOUR(80), SUM_FOUR(84)
#define SUM_192 SUM_176, SUM_FOUR(88), SUM_FOUR(92)
#define SUM_208 SUM_192, SUM_FOUR(96), SUM_FOUR(100)
#define SUM_224 SUM_208, SUM_FOUR(104), SUM_FOUR(108)
#define SUM_240 SUM_224, SUM_FOUR(112), SUM_FOUR(116)
#define SUM_256 SUM_240, SUM_FOUR(120), SUM_FOUR(124)

// The operands after the accumulator are: accumulate, b, b's layout, then a in one of its two forms.
#define WGMMA_ASM(width, flag, shape_and_types, a_text, b, layouts, ...)                                     \
    asm volatile("{.reg .pred add; setp.ne.b32 add, %" #flag ", 0;\n"                                        \
                 "wgmma.mma_async.sync.aligned.m64n" #width shape_and_types " {" SUM_TEXT_##width            \
                 "}, " a_text ", %" #b ", add, 1, 1" layouts ";}"                                            \
                 : SUM_##width                                                                               \
                 : "r"((int)accumulate), "l"(b_matrix), "n"((int)B_TRANSPOSED), __VA_ARGS__)

#define WGMMA_BY_TYPE(width, flag, a_text, b, layouts, ...)                                                  \
    if constexpr (TYPE == TYPE_FP16)                                                                         \
        WGMMA_ASM(width, flag, "k16.f32.f16.f16", a_text, b, layouts, __VA_ARGS__);                          \
    else if constexpr (TYPE == TYPE_BF16)                                                                    \
        WGMMA_ASM(width, flag, "k16.f32.bf16.bf16", a_text, b, layouts, __VA_ARGS__);                        \
    else                                                                                                     \
        WGMMA_ASM(width, flag, "k32.f32.e4m3.e4m3", a_text, b, "", __VA_ARGS__)

#define WGMMA_SHAPE(width, flag, b, b_layout, a0, a1, a2, a3)                                                \
    template <int TYPE, bool A_TRANSPOSED, bool B_TRANSPOSED>                                                \
    DEVICE void wgmma(float(&sum)[(width) / 2], u64 a_matrix, u64 b_matrix, bool accumulate) {               \
        WGMMA_BY_TYPE(width, flag, "%" #a0, b, ", %" #a1 ", %" #b_layout, "l"(a_matrix),                     \
                      "n"((int)A_TRANSPOSED));                                                               \
    }                                                                                                        \
    template <int TYPE, bool B_TRANSPOSED>                                                                   \
    DEVICE void wgmma_registers(float(&sum)[(width) / 2], const u32 *a, u64 b_matrix, bool accumulate) {     \
        WGMMA_BY_TYPE(width, flag, "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}", b, ", %" #b_layout,           \
                      "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));                                           \
    }

WGMMA_SHAPE(8, 4, 5, 6, 7, 8, 9, 10)
WGMMA_SHAPE(16, 8, 9, 10, 11, 12, 13, 14)
WGMMA_SHAPE(32, 16, 17, 18, 19, 20, 21, 22)
WGMMA_SHAPE(48, 24, 25, 26, 27, 28, 29, 30)
WGMMA_SHAPE(64, 32, 33, 34, 35, 36, 37, 38)
WGMMA_SHAPE(80, 40, 41, 42, 43, 44, 45, 46)
WGMMA_SHAPE(96, 48, 49, 50, 51, 52, 53, 54)
WGMMA_SHAPE(112, 56, 57, 58, 59, 60, 61, 62)
WGMMA_SHAPE(128, 64, 65, 66, 67, 68, 69, 70)
WGMMA_SHAPE(144, 72, 73, 74, 75, 76, 77, 78)
WGMMA_SHAPE(160, 80, 81, 82, 83, 84, 85, 86)
WGMMA_SHAPE(176, 88, 89, 90, 91, 92, 93, 94)
WGMMA_SHAPE(192, 96, 97, 98, 99, 100, 101, 102)
WGMMA_SHAPE(208, 104, 105, 106, 107, 108, 109, 110)
WGMMA_SHAPE(224, 112, 113, 114, 115, 116, 117, 118)
WGMMA_SHAPE(240, 120, 121, 122, 123, 124, 125, 126)
WGMMA_SHAPE(256, 128, 129, 130, 131, 132, 133, 134)
