// Some pairs of two tensors with as many elements, on which to try a guess at how one became the other.
// Positions count in index order.
#pragma once

#include "assert_close/compare/judge.h"
#include "assert_close/walk.h"

enum { SAMPLE_SIZE = 1024 };

struct probe {
    int64_t position;
    double actual, expected;
};

struct sample {
    const struct tensor *actual, *expected;
    struct walk walk; // of `expected`
    double rtol, atol;
    double noise;     // an error that is small beside the usual one
    int count, wrong; // the wrong probes come first
    struct probe probes[SAMPLE_SIZE];
    bool is_large; // so that a read may well miss every cache
    unsigned reads;
};

// actual[position] is factor * expected[source(position)] + offset.
struct guess {
    double factor, offset;
    // NULL is the same position. A negative result means that the guess says nothing of this element.
    int64_t (*source)(const void *context, int64_t position);
    const void *context;
};

void sample_take(struct sample *sample, const struct tensor *actual, const struct tensor *expected,
                 const struct rule *rule);
// The median of `measure` over the wrong probes for which it is finite, or NaN.
double sample_median(const struct sample *sample, double (*measure)(const struct probe *probe));
// Whether the probe's actual value is the expected one at another position.
bool sample_finds_at(struct sample *sample, const struct probe *probe, int64_t position);
// How many probes the guess gets right, or 0 unless it puts right nearly all that it speaks of.
int sample_score(struct sample *sample, const struct guess *guess);
