#include "assert_close/compare/sample.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/rng.h"

enum {
    LEAST_EVIDENCE = 3,
    LEAST_FOR_NOISE = 8,
    PROBES_PER_MISS = 25,
    FIRST_MISSES = 3, // that end a guess, since most are wrong
    LARGE_TENSOR = 1 << 20,
    READS_PER_DROP = 64, // each read of a file maps many pages
};

static double value_at(struct sample *sample, const struct tensor *tensor, const struct walk *walk,
                       int64_t position) {
    if (++sample->reads % READS_PER_DROP == 0 && sample->is_large) {
        tensor_drop(sample->actual);
        tensor_drop(sample->expected);
    }
    int64_t index[MAX_DIMS];
    walk_index(walk, position, index);
    return (double)tensor_element(tensor, index);
}

static bool is_near(const struct sample *sample, double actual, double expected) {
    if (!isfinite(actual) || !isfinite(expected))
        return actual == expected || (isnan(actual) && isnan(expected));
    return fabs(actual - expected) <= sample->atol + sample->rtol * fabs(expected) + sample->noise;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double sample_median(const struct sample *sample, double (*measure)(const struct probe *probe)) {
    double values[SAMPLE_SIZE];
    size_t count = 0;
    for (int i = 0; i < sample->wrong; i++) {
        values[count] = measure(&sample->probes[i]);
        count += isfinite(values[count]) != 0;
    }
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[count / 2] : NAN;
}

static double error_of(const struct probe *probe) {
    return fabs(probe->actual - probe->expected);
}

static double size_of(const struct probe *probe) {
    return probe->actual == 0 ? NAN : fabs(probe->actual);
}

void sample_take(struct sample *sample, const struct tensor *actual, const struct tensor *expected,
                 const struct rule *rule) {
    // However tight the rule, a mistake's result has been rounded.
    double rounding = rule->ulp_type ? ldexp(1, -rule->ulp_type->mantissa_bits) : 0;
    *sample = (struct sample){actual, expected, walk_in_index_order(&expected->shape),
                              .rtol = fmax(rule->rtol, fmin(rounding, 0.125)), .atol = rule->atol};
    struct walk walk = walk_in_index_order(&actual->shape);
    int64_t elements = shape_elements(&actual->shape);
    sample->count = elements < SAMPLE_SIZE ? (int)elements : SAMPLE_SIZE;
    sample->is_large = elements > LARGE_TENSOR;
    struct rng rng = {1};
    for (int i = 0, right = 0; i < sample->count; i++) {
        struct probe probe = {.position =
                                  elements > SAMPLE_SIZE ? (int64_t)rng_below(&rng, (uint64_t)elements) : i};
        probe.actual = value_at(sample, actual, &walk, probe.position);
        probe.expected = value_at(sample, expected, &sample->walk, probe.position);
        bool is_right = is_near(sample, probe.actual, probe.expected);
        sample->probes[is_right ? sample->count - ++right : sample->wrong++] = probe;
    }
    // Chance fits a few probes too easily for them to be given any slack.
    if (sample->wrong >= LEAST_FOR_NOISE && rule->ulp_type)
        sample->noise = fmax(0, fmin(sample_median(sample, error_of), sample_median(sample, size_of)) / 16);
}

bool sample_finds_at(struct sample *sample, const struct probe *probe, int64_t position) {
    return is_near(sample, probe->actual, value_at(sample, sample->expected, &sample->walk, position));
}

int sample_score(struct sample *sample, const struct guess *guess) {
    if (!isfinite(guess->factor) || !isfinite(guess->offset))
        return 0;
    int hits = 0, mended = 0, misses = 0;
    for (int i = 0; i < sample->count; i++) {
        const struct probe *probe = &sample->probes[i];
        int64_t source = guess->source ? guess->source(guess->context, probe->position) : probe->position;
        if (source < 0)
            continue;
        bool is_hit = guess->source
                          ? sample_finds_at(sample, probe, source)
                          : is_near(sample, probe->actual, guess->factor * probe->expected + guess->offset);
        hits += is_hit;
        mended += is_hit && i < sample->wrong;
        misses += !is_hit;
        if (misses >= FIRST_MISSES + hits / 4)
            return 0;
    }
    bool convinces =
        mended >= LEAST_EVIDENCE && 3 * mended >= sample->wrong && misses <= mended / PROBES_PER_MISS;
    return convinces ? hits : 0;
}
