// The floating-point formats of 16 and 8 bits, one value at a time. Widening is exact, and free of branches
// so that loops over it vectorize. Narrowing rounds once, to nearest even.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t float_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t double_to_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// The value of a finite code without its sign.
static inline float minifloat_magnitude(uint32_t code, int mantissa_bits, int bias) {
    float normal = float_from_bits((code << (23 - mantissa_bits)) + ((uint32_t)(127 - bias) << 23));
    float smallest = float_from_bits((uint32_t)(128 - bias - mantissa_bits) << 23);
    return code >> mantissa_bits ? normal : (float)(int32_t)code * smallest;
}

static inline float float16_to_float(uint16_t bits) {
    uint32_t code = bits & 0x7fffU, sign = (uint32_t)(bits & 0x8000U) << 16;
    uint32_t finite = float_to_bits(minifloat_magnitude(code, 10, 15));
    return float_from_bits(sign | (code >= 0x7c00 ? code << 13 | 0x7f800000 : finite));
}

static inline float bfloat16_to_float(uint16_t bits) {
    return float_from_bits((uint32_t)bits << 16);
}

static inline float e5m2_to_float(uint8_t bits) {
    return float16_to_float((uint16_t)(bits << 8));
}

static inline float e4m3_to_float(uint8_t bits) {
    uint32_t code = bits & 0x7fU, sign = (uint32_t)(bits & 0x80U) << 24;
    uint32_t finite = float_to_bits(minifloat_magnitude(code, 3, 7));
    return float_from_bits(sign | (code == 0x7f ? 0x7fc00000 : finite));
}

// These kinds have no infinity, and NaN in the place of -0.
static inline float fnuz_to_float(uint8_t bits, int mantissa_bits, int bias) {
    uint32_t finite = float_to_bits(minifloat_magnitude(bits & 0x7fU, mantissa_bits, bias));
    return float_from_bits(bits == 0x80 ? 0x7fc00000 : (uint32_t)(bits & 0x80U) << 24 | finite);
}

// A power of two.
static inline float e8m0_to_float(uint8_t bits) {
    return bits == 0xff ? NAN : bits ? float_from_bits((uint32_t)bits << 23) : 0x1p-127F;
}

// `overflow` is the first code past the finite ones.
static inline uint32_t minifloat_round(double value, int exponent_bits, int mantissa_bits,
                                       uint32_t overflow) {
    int width = exponent_bits + mantissa_bits, bias = (1 << (exponent_bits - 1)) - 1;
    int dropped = 52 - mantissa_bits;
    uint32_t sign = (uint32_t)(double_to_bits(value) >> 63) << width;
    if (isnan(value))
        return sign | ((1U << width) - 1);
    uint64_t bits = double_to_bits(fabs(value)), rebias = (uint64_t)(1023 - bias) << 52;
    if (bits < rebias + (1ULL << 52)) {
        // Adding a number whose last bit is worth the smallest subnormal makes the CPU do the rounding.
        uint64_t shifter = rebias + ((uint64_t)(dropped + 1) << 52);
        return sign | (uint32_t)(double_to_bits(fabs(value) + double_from_bits(shifter)) - shifter);
    }
    uint64_t code = (bits - rebias + (1ULL << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    return sign | (code < overflow ? (uint32_t)code : overflow);
}

static inline uint16_t float16_from_double(double value) {
    return (uint16_t)minifloat_round(value, 5, 10, 0x7c00);
}

static inline uint16_t bfloat16_from_double(double value) {
    return (uint16_t)minifloat_round(value, 8, 7, 0x7f80);
}

static inline uint8_t e5m2_from_double(double value) {
    return (uint8_t)minifloat_round(value, 5, 2, 0x7c);
}

// Past 464 this gives NaN, as PyTorch does. Clamp to 448 first to saturate as the GPU does.
static inline uint8_t e4m3_from_double(double value) {
    return (uint8_t)minifloat_round(value, 4, 3, 0x7f);
}
