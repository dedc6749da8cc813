// judge.c includes this once for float and once for double: REAL is that type, and WORD an integer as wide.
// Every loop is written for the vectorizer: no branches, and maxima taken over bit patterns, which for values
// without a sign sort as the values do.

struct NAME(work) {
    _Alignas(64) REAL error[BLOCK]; // 0 for a pair that is not finite
    WORD failed[BLOCK];
    const REAL *actual, *expected;
    size_t count;
    WORD mismatches, non_finite, unequal;
    REAL max_error;
};

INLINE REAL NAME(rounded)(REAL value, enum arithmetic arithmetic) {
    if (arithmetic == IN_FLOAT16)
        return round_to_float16((float)value);
    return arithmetic == IN_BFLOAT16 ? round_to_bfloat16((float)value) : value;
}

// Treats every pair whose difference is not finite as failed; settle_specials() has the last word on those.
INLINE void NAME(measure)(struct NAME(work) *restrict work, const struct rule *rule,
                          enum arithmetic arithmetic, bool differences_given) {
    const REAL *actual = work->actual, *expected = work->expected;
    REAL rtol = (REAL)fmin(rule->rtol, LIMIT(MAX)), atol = (REAL)fmin(rule->atol, LIMIT(MAX));
    atol = NAME(rounded)(atol, arithmetic); // PyTorch rounds this one first, and not rtol
    WORD mismatches = 0, unequal = 0, max_error = 0;
    for (size_t i = 0, count = work->count; i < count; i++) {
        REAL error = ABS(differences_given ? work->error[i] : actual[i] - expected[i]);
        REAL allowed = NAME(rounded)(atol + NAME(rounded)(rtol * ABS(expected[i]), arithmetic), arithmetic);
        WORD failed = !(NAME(rounded)(error, arithmetic) <= (allowed < LIMIT(MAX) ? allowed : LIMIT(MAX)));
        WORD bits = (WORD)NAME(to_bits)(error);
        work->error[i] = error;
        work->failed[i] = failed;
        mismatches += failed;
        unequal += bits != 0;
        max_error = bits > max_error ? bits : max_error;
    }
    work->mismatches = mismatches;
    work->unequal = unequal;
    work->max_error = NAME(from_bits)((UNSIGNED_WORD)max_error);
}

INLINE void NAME(count_specials)(const REAL *values, size_t count, kerf_close_specials *specials) {
    WORD nan = 0, positive = 0, negative = 0;
    for (size_t i = 0; i < count; i++) {
        nan += isnan(values[i]) != 0;
        positive += values[i] > LIMIT(MAX);
        negative += values[i] < -LIMIT(MAX);
    }
    add_specials(specials, &(kerf_close_specials){(uint64_t)nan, (uint64_t)positive, (uint64_t)negative});
}

// Returns how many of the mismatches involve NaN or an infinity.
INLINE WORD NAME(settle_specials)(struct NAME(work) *restrict work, bool equal_nan) {
    const REAL *actual = work->actual, *expected = work->expected;
    WORD non_finite = 0, forgiven = 0, max_error = 0, nan_matches = equal_nan;
    for (size_t i = 0, count = work->count; i < count; i++) {
        WORD special = !(ABS(actual[i]) <= LIMIT(MAX)) | !(ABS(expected[i]) <= LIMIT(MAX));
        WORD same =
            (actual[i] == expected[i]) | (nan_matches & (isnan(actual[i]) != 0) & (isnan(expected[i]) != 0));
        WORD bits = (WORD)NAME(to_bits)(work->error[i]) & (special - 1);
        work->error[i] = NAME(from_bits)((UNSIGNED_WORD)bits);
        work->failed[i] &= ~(special & same);
        non_finite += special;
        forgiven += special & same;
        max_error = bits > max_error ? bits : max_error;
    }
    work->non_finite = non_finite;
    work->unequal -= non_finite;
    work->mismatches -= forgiven;
    work->max_error = NAME(from_bits)((UNSIGNED_WORD)max_error);
    return non_finite - forgiven;
}

INLINE struct sums NAME(sum_in_double)(const struct NAME(work) * work) {
    const REAL *actual = work->actual, *expected = work->expected;
    double actuals = 0, expecteds = 0, errors = 0, products = 0;
    size_t count = work->count;
#pragma omp simd reduction(+ : actuals, expecteds, errors, products) simdlen(16)
    for (size_t i = 0; i < count; i++) {
        REAL a = actual[i], e = expected[i];
        bool counts = (ABS(a) <= LIMIT(MAX)) & (ABS(e) <= LIMIT(MAX));
        double wide_a = counts ? a : 0, wide_e = counts ? e : 0, error = work->error[i];
        actuals += wide_a * wide_a;
        expecteds += wide_e * wide_e;
        errors += error * error;
        products += wide_a * wide_e;
    }
    return (struct sums){actuals, expecteds, errors, products};
}

// Several times as fast, and right unless a square leaves the range of REAL or one side dwarfs the other.
INLINE struct sums NAME(sum)(const struct NAME(work) * work) {
    const REAL *actual = work->actual, *expected = work->expected;
    REAL actuals = 0, expecteds = 0, errors = 0;
    size_t count = work->count;
#pragma omp simd reduction(+ : actuals, expecteds, errors) simdlen(16)
    for (size_t i = 0; i < count; i++) {
        actuals += actual[i] * actual[i];
        expecteds += expected[i] * expected[i];
        errors += work->error[i] * work->error[i];
    }
    REAL least = LIMIT(MIN) / LIMIT(EPSILON) * BLOCK;
    bool is_right = actuals + expecteds + errors <= LIMIT(MAX) && expecteds > least &&
                    (errors > least || !work->unequal) && actuals > expecteds / 16 &&
                    expecteds > actuals / 16;
    return is_right ? sums_of_squares(actuals, expecteds, errors) : NAME(sum_in_double)(work);
}

// How far a value lies from zero on the ladder of a type whose least normal number is `least`. One rung of
// that type is as many of these steps as REAL has more precision.
INLINE UNSIGNED_WORD NAME(steps_from_zero)(REAL value, REAL least) {
    UNSIGNED_WORD subnormal = NAME(to_bits)(ABS(value) + least);
    UNSIGNED_WORD normal = NAME(to_bits)(ABS(value)) + ((UNSIGNED_WORD)1 << (LIMIT(MANT_DIG) - 1));
    return (ABS(value) < least ? subnormal : normal) - NAME(to_bits)(least);
}

// Forgives the pairs within the ULP bound, and returns the largest distance.
INLINE double NAME(apply_ulp_bound)(struct NAME(work) *restrict work, const struct rule *rule) {
    const REAL *actual = work->actual, *expected = work->expected;
    int finer = LIMIT(MANT_DIG) - 1 - rule->ulp_type->mantissa_bits;
    UNSIGNED_WORD farthest = 0, bound = (UNSIGNED_WORD)-1;
    if ((uint64_t)rule->max_ulp <= bound >> finer)
        bound = (UNSIGNED_WORD)rule->max_ulp << finer;
    REAL least = (REAL)ldexp(1, rule->ulp_type->min_exponent);
    WORD mismatches = 0;
    for (size_t i = 0, count = work->count; i < count; i++) {
        UNSIGNED_WORD a = NAME(steps_from_zero)(actual[i], least),
                      e = NAME(steps_from_zero)(expected[i], least);
        UNSIGNED_WORD distance = (actual[i] < 0) != (expected[i] < 0) ? a + e : a > e ? a - e : e - a;
        distance = work->error[i] > 0 ? distance : 0;
        work->failed[i] &= (distance > bound) | !(work->error[i] > 0);
        mismatches += work->failed[i];
        farthest = distance > farthest ? distance : farthest;
    }
    work->mismatches = mismatches;
    return ldexp((double)farthest, -finer);
}

// Goes down from the largest error, and stops as soon as every error is placed.
INLINE void NAME(fill_histogram)(const struct NAME(work) * work, uint64_t *histogram) {
    histogram[0] += work->count - (size_t)(work->unequal + work->non_finite);
    WORD placed = 0;
    for (int bin = HISTOGRAM_BINS - 1; bin >= 2 && placed < work->unequal; bin--) {
        REAL least = (REAL)histogram_floor(bin);
        if (least > work->max_error)
            continue;
        WORD reached = 0;
        for (size_t i = 0, count = work->count; i < count; i++)
            reached += work->error[i] >= least;
        histogram[bin] += (uint64_t)(reached - placed);
        placed = reached;
    }
    histogram[1] += (uint64_t)(work->unequal - placed);
}

// Lets the largest of the errors, which it may overwrite, challenge `best`.
INLINE void NAME(challenge)(struct NAME(work) *restrict work, struct extreme *best, struct extreme entry,
                            bool relative) {
    const REAL *expected = work->expected;
    WORD largest = 0, keep_all = !entry.mismatched;
    for (size_t i = 0, count = work->count; i < count; i++) {
        REAL error = relative ? work->error[i] / ABS(expected[i]) : work->error[i];
        WORD bits = (WORD)NAME(to_bits)(error) & -((work->failed[i] | keep_all) & (work->error[i] > 0));
        work->error[i] = NAME(from_bits)((UNSIGNED_WORD)bits);
        largest = bits > largest ? bits : largest;
    }
    entry.error = NAME(from_bits)((UNSIGNED_WORD)largest);
    if (!outranks(entry, *best))
        return;
    size_t i = 0;
    while (i < work->count - 1 && work->error[i] != entry.error)
        i++;
    entry.position += (int64_t)i;
    *best = entry;
}

INLINE void NAME(record_mismatches)(const struct NAME(work) * work, int64_t position, struct tally *tally,
                                    uint8_t *restrict mismatched) {
    const REAL *actual = work->actual;
    WORD zeros = 0;
    for (size_t i = 0, count = work->count; i < count; i++) {
        mismatched[i] = (uint8_t)work->failed[i];
        zeros += work->failed[i] & (actual[i] == 0);
    }
    if (!tally->mismatches)
        tally->first_mismatch = position + ((uint8_t *)memchr(mismatched, 1, work->count) - mismatched);
    tally->mismatches += (uint64_t)work->mismatches;
    tally->mismatched_zeros += (uint64_t)zeros;
}

// Each call has constant arguments, and so gets a loop of its own.
INLINE void NAME(measure_block)(struct NAME(work) * work, const struct rule *rule,
                                const struct block *block) {
    bool is_float = sizeof(REAL) == 4;
    if (is_float && rule->arithmetic == IN_FLOAT16) {
        NAME(measure)(work, rule, IN_FLOAT16, false);
    } else if (is_float && rule->arithmetic == IN_BFLOAT16) {
        NAME(measure)(work, rule, IN_BFLOAT16, false);
    } else if (!is_float && needs_exact_errors(block)) {
        for (size_t i = 0; i < work->count; i++)
            work->error[i] = (REAL)exact_error(block, i);
        NAME(measure)(work, rule, IN_FLOAT64, true);
    } else {
        NAME(measure)(work, rule, IN_FLOAT64, false);
    }
}

VECTORIZED static size_t NAME(judge)(const struct rule *rule, const struct block *block, const REAL *actual,
                                     const REAL *expected, struct tally *tally, uint8_t *mismatched) {
    struct NAME(work) work; // not initialized as a whole, which would clear the arrays
    work.actual = actual;
    work.expected = expected;
    work.count = block->count;
    work.non_finite = 0;
    NAME(measure_block)(&work, rule, block);

    WORD non_finite_mismatches = 0;
    if (!(work.max_error <= LIMIT(MAX))) {
        non_finite_mismatches = NAME(settle_specials)(&work, rule->equal_nan);
        NAME(count_specials)(actual, work.count, &tally->actual);
        NAME(count_specials)(expected, work.count, &tally->expected);
        tally->non_finite_pairs += (uint64_t)work.non_finite;
        tally->non_finite_mismatches += (uint64_t)non_finite_mismatches;
    }
    struct sums sums = NAME(sum)(&work);
    if (is_complex(block)) // whose magnitudes have lost the angles
        sums = sums_of_squares(sums.actual, sums.expected, sums.error);
    sums_add(&tally->sums, sums);
    if (rule->max_ulp >= 0 && work.unequal)
        tally->max_ulp = fmax(tally->max_ulp, NAME(apply_ulp_bound)(&work, rule));
    NAME(fill_histogram)(&work, tally->histogram);

    struct extreme entry = {work.mismatches > non_finite_mismatches, work.max_error, block->position};
    if (work.unequal && outranks(entry, tally->max_absolute))
        NAME(challenge)(&work, &tally->max_absolute, entry, false);
    if (work.unequal && entry.mismatched >= tally->max_relative.mismatched)
        NAME(challenge)(&work, &tally->max_relative, entry, true);
    if (work.mismatches)
        NAME(record_mismatches)(&work, block->position, tally, mismatched);
    return (size_t)work.mismatches;
}

#undef REAL
#undef WORD
#undef UNSIGNED_WORD
#undef NAME
#undef LIMIT
#undef ABS
