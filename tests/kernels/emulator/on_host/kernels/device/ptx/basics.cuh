// What the user's functions need of the device, for a CPU.
#pragma once

#include "kernels/device/shared/choices.h"

#define DEVICE inline
#define UNROLL

using u32 = unsigned;
using u64 = unsigned long long;

constexpr float LOG2_E = 1.4426950408889634f, LN_2 = 0.6931471805599453f;

// Declared here, since <math.h> would take ten times as long to compile as all the rest.
extern "C" {
float expf(float), exp2f(float), expm1f(float), logf(float), log2f(float), log1pf(float), sqrtf(float);
float sinf(float), cosf(float), atanf(float), tanhf(float), erff(float), fabsf(float), floorf(float);
float ceilf(float), truncf(float), rintf(float), powf(float, float), fmaxf(float, float), ldexpf(float, int);
float fmaf(float, float, float);
}

#define __int_as_float(bits) __builtin_bit_cast(float, (u32)(bits))
#define __float_as_int(value) __builtin_bit_cast(int, value)
#define min_or_nan(a, b) ((a) > (b) ? (b) : (a))
#define opaque(value) (value)
#define __ldg(pointer) (*(pointer))
#define __fdividef(a, b) ((a) / (b))
#define fast_exp2 ::exp2f
#define fast_log2 ::log2f
#define fast_tanh ::tanhf
#define fast_reciprocal(x) (1 / (x))
#define sinpif(x) ::sinf(3.14159265358979323846f * (x))
#define cospif(x) ::cosf(3.14159265358979323846f * (x))

inline float rsqrtf(float x) {
    return 1 / sqrtf(x);
}

inline u32 min(u32 a, u32 b) {
    return b < a ? b : a;
}

struct float2 {
    float x;
};

template <int TYPE> float2 unpack_pair(u32 pair) {
    if (TYPE == TYPE_BF16)
        return {__int_as_float(pair << 16)};
    u32 magnitude = (pair & 0x7fff) << 13;
    float value = magnitude >= 0x7c00 << 13 ? __int_as_float(magnitude | 0x7f800000)
                                            : ldexpf(__int_as_float(magnitude), 112);
    return {pair & 0x8000 ? -value : value};
}
