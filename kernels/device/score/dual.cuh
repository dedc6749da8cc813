// Dual numbers: a value that carries its derivative along, so that one definition of a score serves the
// forward and the backward kernels. A kernel that ignores the slope does not compute it.
#pragma once

#include "kernels/device/ptx/basics.cuh"

#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#endif

namespace dual {

struct Dual {
    float value, slope;
    // The compiler may not fold a product with 0, but it knows this flag, and folds a sum with -0.
    bool varies;

    DEVICE Dual(float constant = 0) : value(constant), slope(-0.0f), varies(false) {}
    DEVICE Dual(float at, float derivative, bool depends = true)
        : value(at), slope(derivative), varies(depends) {}

    DEVICE float slope_times(float factor) const {
        return varies ? slope * factor : -0.0f;
    }
    // The chain rule, given a function's value and derivative here.
    DEVICE Dual map(float result, float derivative) const {
        return {result, slope_times(derivative), varies};
    }
};

DEVICE Dual combine(float result, Dual a, float by_a, Dual b, float by_b) {
    return {result, a.slope_times(by_a) + b.slope_times(by_b), a.varies || b.varies};
}

DEVICE Dual operator+(Dual a) {
    return a;
}
DEVICE Dual operator-(Dual a) {
    return a.map(-a.value, -1);
}
DEVICE Dual operator+(Dual a, Dual b) {
    return combine(a.value + b.value, a, 1, b, 1);
}
DEVICE Dual operator-(Dual a, Dual b) {
    return combine(a.value - b.value, a, 1, b, -1);
}
DEVICE Dual operator*(Dual a, Dual b) {
    return combine(a.value * b.value, a, b.value, b, a.value);
}

// Positions are often divided and then rounded down, so a quotient that can be exact has to be. One step of
// Newton's method gives that, without the call that a full division makes for its rare cases.
DEVICE Dual operator/(Dual a, Dual b) {
    float inverse = __fdividef(1, b.value), rough = a.value * inverse;
    float refined = fmaf(fmaf(-rough, b.value, a.value), inverse, rough);
    return combine(a.varies || refined != refined ? rough : refined, a, inverse, b, -rough * inverse);
}

// The special function unit already has two exponentials for each score, so Newton's method takes the
// reciprocal, to 1e-5.
DEVICE float logistic(float x) {
    float sum = 1 + fast_exp2(min_or_nan(-LOG2_E * x, 100));
    float inverse = __int_as_float(0x7ef311c7 - __float_as_int(sum));
    inverse *= fmaf(-sum, inverse, 2);
    return inverse * fmaf(-sum, inverse, 2);
}

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define DUAL_ASSIGNMENT(sign)                                                                                \
    DEVICE Dual &operator sign##=(Dual &a, Dual b) {                                                         \
        return a = a sign b;                                                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define DUAL_COMPARISON(sign)                                                                                \
    DEVICE bool operator sign(Dual a, Dual b) {                                                              \
        return a.value sign b.value;                                                                         \
    }
// `y` is the result at `x`. The function goes by both of its names in C.
#define DUAL_FUNCTION(name, result, derivative)                                                              \
    DEVICE Dual name(Dual a) {                                                                               \
        float x = a.value, y = result;                                                                       \
        return a.map(y, derivative);                                                                         \
    }                                                                                                        \
    DEVICE Dual name##f(Dual a) {                                                                            \
        return name(a);                                                                                      \
    }

// clang-format off
DUAL_ASSIGNMENT(+) DUAL_ASSIGNMENT(-) DUAL_ASSIGNMENT(*) DUAL_ASSIGNMENT(/)
DUAL_COMPARISON(<) DUAL_COMPARISON(<=) DUAL_COMPARISON(==) DUAL_COMPARISON(!=) DUAL_COMPARISON(>=) DUAL_COMPARISON(>)

// The score takes the hardware's approximations, like the softmax; what may be rounded to an index does not.
DUAL_FUNCTION(exp, a.varies ? fast_exp2(x * LOG2_E) : ::expf(x), y)
DUAL_FUNCTION(exp2, fast_exp2(x), y * LN_2)
DUAL_FUNCTION(expm1, ::expm1f(x), y + 1)
DUAL_FUNCTION(log, a.varies ? fast_log2(x) * LN_2 : ::logf(x), fast_reciprocal(x))
DUAL_FUNCTION(log2, a.varies ? fast_log2(x) : ::log2f(x), LOG2_E * fast_reciprocal(x))
DUAL_FUNCTION(log1p, ::log1pf(x), fast_reciprocal(1 + x))
DUAL_FUNCTION(sqrt, ::sqrtf(x), 0.5f * fast_reciprocal(y))
DUAL_FUNCTION(rsqrt, ::rsqrtf(x), -0.5f * y * y * y)
DUAL_FUNCTION(sin, sinpif(x * 0.31830988618379067f), cospif(x * 0.31830988618379067f))
DUAL_FUNCTION(cos, cospif(x * 0.31830988618379067f), -sinpif(x * 0.31830988618379067f))
DUAL_FUNCTION(atan, ::atanf(x), fast_reciprocal(fmaf(x, x, 1)))
DUAL_FUNCTION(tanh, fast_tanh(x), fmaf(-y, y, 1))
DUAL_FUNCTION(sigmoid, logistic(x), fmaf(-y, y, y))
DUAL_FUNCTION(erf, ::erff(x), 1.1283791670955126f * fast_exp2(-LOG2_E * x * x))
DUAL_FUNCTION(fabs, ::fabsf(x), (x > 0) - (x < 0))
DUAL_FUNCTION(floor, ::floorf(x), 0)
DUAL_FUNCTION(ceil, ::ceilf(x), 0)
DUAL_FUNCTION(trunc, ::truncf(x), 0)
DUAL_FUNCTION(rint, ::rintf(x), 0)
    // clang-format on

    DEVICE Dual abs(Dual a) {
    return fabs(a);
}
DEVICE Dual min(Dual a, Dual b) {
    return b < a ? b : a;
}
DEVICE Dual max(Dual a, Dual b) {
    return b > a ? b : a;
}
DEVICE Dual fminf(Dual a, Dual b) {
    return min(a, b);
}
DEVICE Dual fmaxf(Dual a, Dual b) {
    return max(a, b);
}
DEVICE Dual pow(Dual a, Dual b) {
    float y = ::powf(a.value, b.value);
    return combine(y, a, b.value * ::powf(a.value, b.value - 1), b, y * ::logf(a.value));
}
DEVICE Dual powf(Dual a, Dual b) {
    return pow(a, b);
}

} // namespace dual

using dual::Dual;
using dual::sigmoid;
