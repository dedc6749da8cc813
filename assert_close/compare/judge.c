#include "assert_close/compare/judge.h"

#include <complex.h>
#include <float.h>

#include "assert_close/minifloat.h"
#include "assert_close/vectorized.h"

#define INLINE __attribute__((always_inline)) static inline

double histogram_floor(int bin) {
    static const double decades[HISTOGRAM_BINS - 2] = {
        1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4,
        1e-3,  1e-2,  1e-1,  1e0,   1e1,   1e2,   1e3,   1e4,  1e5,  1e6,  1e7,  1e8};
    return decades[bin - 2];
}

static bool outranks(struct extreme a, struct extreme b) {
    if (a.mismatched != b.mismatched)
        return a.mismatched;
    return a.error > b.error || (a.error == b.error && a.position < b.position);
}

static void add_specials(kerf_close_specials *total, const kerf_close_specials *part) {
    total->nan += part->nan;
    total->positive_infinity += part->positive_infinity;
    total->negative_infinity += part->negative_infinity;
}

void sums_add(struct sums *total, struct sums part) {
    total->actual += part.actual;
    total->expected += part.expected;
    total->error += part.error;
    total->product += part.product;
}

// The law of cosines gives the product.
static struct sums sums_of_squares(double actual, double expected, double error) {
    return (struct sums){actual, expected, error, (actual + expected - error) / 2};
}

void tally_merge(struct tally *total, const struct tally *part) {
    if (part->mismatches && (!total->mismatches || part->first_mismatch < total->first_mismatch))
        total->first_mismatch = part->first_mismatch;
    total->mismatches += part->mismatches;
    total->mismatched_zeros += part->mismatched_zeros;
    total->non_finite_pairs += part->non_finite_pairs;
    total->non_finite_mismatches += part->non_finite_mismatches;
    add_specials(&total->actual, &part->actual);
    add_specials(&total->expected, &part->expected);
    if (outranks(part->max_absolute, total->max_absolute))
        total->max_absolute = part->max_absolute;
    if (outranks(part->max_relative, total->max_relative))
        total->max_relative = part->max_relative;
    sums_add(&total->sums, part->sums);
    total->max_ulp = fmax(total->max_ulp, part->max_ulp);
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
        total->histogram[bin] += part->histogram[bin];
}

// These two take a value without a sign, and keep NaN and infinity.
INLINE float round_to_float16(float value) {
    uint32_t binade = float_to_bits(value) & 0x7f800000, least = (127 - 14) << 23;
    float shifter = float_from_bits((binade > least ? binade : least) + (13 << 23));
    return value >= 65520 ? INFINITY : value + shifter - shifter;
}

INLINE float round_to_bfloat16(float value) {
    uint32_t bits = float_to_bits(value);
    return isnan(value) ? value : float_from_bits((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

static bool is_wide_integer(const struct dtype *type) {
    return !dtype_is_float(type) && dtype_size(type) == 8;
}

static bool is_complex(const struct block *block) {
    return dtype_is_complex(block->actual_type) || dtype_is_complex(block->expected_type);
}

// Subtracting doubles will not do for complex numbers, nor for 64-bit integers, whose neighbours it cannot
// tell apart.
static bool needs_exact_errors(const struct block *block) {
    if (is_complex(block))
        return true;
    if (!is_wide_integer(block->actual_type) && !is_wide_integer(block->expected_type))
        return false;
    return block->actual_type != block->expected_type ||
           memcmp(block->actual, block->expected, block->count * 8) != 0;
}

static element_t element_at(const struct dtype *type, const void *elements, size_t i) {
    return element_value(type, (const char *)elements + i * dtype_size(type));
}

static double exact_error(const struct block *block, size_t i) {
    element_t difference = element_at(block->actual_type, block->actual, i) -
                           element_at(block->expected_type, block->expected, i);
    return cimagl(difference) == 0 ? (double)fabsl(creall(difference)) : cabs((double complex)difference);
}

static double magnitude(double complex value) {
    return isnan(creal(value)) || isnan(cimag(value)) ? NAN : cabs(value);
}

// The loops take real numbers, so they get magnitudes. Infinities that differ get different signs.
static void complex_to_magnitudes(const struct block *block, double *actual, double *expected) {
    for (size_t i = 0; i < block->count; i++) {
        double complex a = (double complex)element_at(block->actual_type, block->actual, i);
        double complex e = (double complex)element_at(block->expected_type, block->expected, i);
        expected[i] = magnitude(e);
        actual[i] = isinf(expected[i]) && isinf(magnitude(a)) && a != e ? -INFINITY : magnitude(a);
    }
}

#define REAL float
#define WORD int32_t
#define UNSIGNED_WORD uint32_t
#define NAME(name) float_##name
#define LIMIT(name) FLT_##name
#define ABS fabsf
#include "assert_close/compare/judge_loops.inc"

#define REAL double
#define WORD int64_t
#define UNSIGNED_WORD uint64_t
#define NAME(name) double_##name
#define LIMIT(name) DBL_##name
#define ABS fabs
#include "assert_close/compare/judge_loops.inc" // NOLINT(readability-duplicate-include)

size_t judge_block(const struct rule *rule, const struct block *block, struct tally *tally,
                   uint8_t *mismatched) {
    _Alignas(64) union {
        float floats[BLOCK];
        double doubles[BLOCK];
    } widened[2];
    if (is_complex(block)) {
        complex_to_magnitudes(block, widened[0].doubles, widened[1].doubles);
        return double_judge(rule, block, widened[0].doubles, widened[1].doubles, tally, mismatched);
    }
    const struct dtype *types[2] = {block->actual_type, block->expected_type};
    const void *values[2] = {block->actual, block->expected};
    bool in_double = rule->arithmetic == IN_FLOAT64;
    for (int side = 0; side < 2; side++) {
        if (dtype_is_float(types[side]) && dtype_size(types[side]) == (in_double ? 8 : 4))
            continue;
        if (in_double)
            types[side]->to_double(values[side], widened[side].doubles, block->count);
        else
            types[side]->to_float(values[side], widened[side].floats, block->count);
        values[side] = &widened[side];
    }
    return in_double ? double_judge(rule, block, values[0], values[1], tally, mismatched)
                     : float_judge(rule, block, values[0], values[1], tally, mismatched);
}
