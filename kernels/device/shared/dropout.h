// Which weights dropout keeps: a pure function of seed, offset, sequence, head, query and key.
//
// One draw of a Philox 2x32 generator decides a square of four weights, {q, q + 8} by {k, k + 8}. A lane
// holds such squares whole, both in a fragment of q k^T and in one of k q^T.
#pragma once

#include "kernels/device/shared/arithmetic.h"

struct dropout_rule {
    unsigned long long seed, offset;
    const unsigned long long *state; // null, or {seed, offset} to add
    unsigned threshold;              // a weight is dropped if its 16 random bits are below this
    float scale;                     // of the weights that are kept
};

struct random_words {
    unsigned low, high;
};

HOST_DEVICE struct dropout_rule dropout_rule_make(float probability, unsigned long long seed,
                                                  unsigned long long offset) {
    unsigned threshold = (unsigned)int_min(((int)(probability * 131072) + 1) / 2, 65535);
    struct dropout_rule rule = {seed, offset, 0, threshold, 1 / (1 - probability)};
    return rule;
}

// The finalizer of SplitMix64.
HOST_DEVICE unsigned long long scramble(unsigned long long x) {
    x += 0x9e3779b97f4a7c15ULL;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

// Where the counters of one sequence and query head start. Any two offsets give unrelated streams.
HOST_DEVICE struct random_words dropout_stream(const struct dropout_rule *rule, int batch, int head) {
    unsigned long long seed = rule->seed + (rule->state ? rule->state[0] : 0);
    unsigned long long offset = rule->offset + (rule->state ? rule->state[1] : 0);
    unsigned long long start =
        scramble(scramble(scramble(seed) + offset) + ((unsigned long long)batch << 32 | (unsigned)head));
    struct random_words stream = {(unsigned)start, (unsigned)(start >> 32)};
    return stream;
}

// For the square whose first query and key these are. The round keys are constants, and cost no registers.
HOST_DEVICE struct random_words dropout_square(struct random_words stream, int query, int key) {
    struct random_words words = {stream.low + (unsigned)query, stream.high + (unsigned)key};
    for (unsigned round = 0; round < 7; round++) {
        unsigned long long product = 0xd256d193ULL * words.low;
        words.low = (unsigned)(product >> 32) ^ words.high ^ round * 0x9e3779b9U;
        words.high = (unsigned)product;
    }
    return words;
}

HOST_DEVICE bool square_keeps(struct random_words square, unsigned threshold, bool second_query,
                              bool second_key) {
    unsigned word = second_query ? square.high : square.low;
    return (second_key ? word : word << 16) >= threshold << 16;
}

// `query` and `key` count from the start of their sequence.
HOST_DEVICE bool dropout_keeps(const struct dropout_rule *rule, struct random_words stream, int query,
                               int key) {
    return square_keeps(dropout_square(stream, query & ~8, key & ~8), rule->threshold, query & 8, key & 8);
}
