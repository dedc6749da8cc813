#include "kernels/reference/element.h"

#include "assert_close/minifloat.h"
#include "assert_close/vectorized.h"

enum { LANES = 8, E4M3_MAX = 448 };

size_t element_size(kerf_dtype dtype) {
    if (dtype == REF_FLOAT64)
        return sizeof(double);
    return dtype == KERF_FP8_E4M3 ? 1 : 2;
}

double element_roundoff(kerf_dtype dtype) {
    switch (dtype) {
    case KERF_FP16:
        return 0x1p-11;
    case KERF_BF16:
        return 0x1p-8;
    case KERF_FP8_E4M3:
        return 0x1p-4;
    default:
        return 0x1p-53;
    }
}

static uint8_t saturate_to_e4m3(double value) {
    return e4m3_from_double(fabs(value) > E4M3_MAX ? copysign(E4M3_MAX, value) : value);
}

double element_round(kerf_dtype dtype, double value) {
    switch (dtype) {
    case KERF_FP16:
        return float16_to_float(float16_from_double(value));
    case KERF_BF16:
        return bfloat16_to_float(bfloat16_from_double(value));
    case KERF_FP8_E4M3:
        return e4m3_to_float(saturate_to_e4m3(value));
    default:
        return value;
    }
}

void elements_round(kerf_dtype dtype, double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = element_round(dtype, values[i]);
}

VECTORIZED void elements_load(kerf_dtype dtype, const void *base, int64_t offset, double *to, size_t count) {
    const void *start = (const char *)base + offset * (int64_t)element_size(dtype);
    const uint16_t *halves = start;
    const uint8_t *bytes = start;
    if (dtype == KERF_FP16)
        for (size_t i = 0; i < count; i++)
            to[i] = float16_to_float(halves[i]);
    else if (dtype == KERF_BF16)
        for (size_t i = 0; i < count; i++)
            to[i] = bfloat16_to_float(halves[i]);
    else if (dtype == KERF_FP8_E4M3)
        for (size_t i = 0; i < count; i++)
            to[i] = e4m3_to_float(bytes[i]);
    else
        memcpy(to, start, count * sizeof *to);
}

void elements_store(kerf_dtype dtype, void *base, int64_t offset, const double *from, size_t count) {
    void *start = (char *)base + offset * (int64_t)element_size(dtype);
    uint16_t *halves = start;
    uint8_t *bytes = start;
    if (dtype == KERF_FP16)
        for (size_t i = 0; i < count; i++)
            halves[i] = float16_from_double(from[i]);
    else if (dtype == KERF_BF16)
        for (size_t i = 0; i < count; i++)
            halves[i] = bfloat16_from_double(from[i]);
    else if (dtype == KERF_FP8_E4M3)
        for (size_t i = 0; i < count; i++)
            bytes[i] = saturate_to_e4m3(from[i]);
    else
        memcpy(start, from, count * sizeof *from);
}

VECTORIZED double vector_dot(const double *a, const double *b, int count) {
    double sums[LANES] = {0};
    for (const double *end = a + count; a < end; a += LANES, b += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a[lane] * b[lane];
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

VECTORIZED void vector_add_scaled(double *restrict sum, double factor, const double *restrict values,
                                  int count) {
    for (const double *end = sum + count; sum < end; sum += LANES, values += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sum[lane] += factor * values[lane];
}
