// What the kernel that appends to a cache needs beside attention_params.
#pragma once

#include "kernels/device/shared/params.h"

#define APPEND_THREADS 128
#define APPEND_CHUNK 8 // elements for each thread

// The grid's y picks one of these.
enum { APPEND_KEYS, APPEND_VALUES, APPEND_QUERIES, APPEND_JOBS };

struct append_params {
    struct tensor k_new, v_new; // v_new.data is null when the values are a view of the keys
    struct tensor rotated_q;    // data is null without rotary embedding
    const int *cu_seqlens;      // of k_new and v_new if they are packed, with `total` rows
    int *grown_seqlens;         // then receives what cache_seqlens become
    int total;
    const void *cos, *sin;
    const int *rotary_seqlens; // may be null
    int rotary_dim, rotary_rows;
    bool interleaved;
    bool queries_advance; // query i sits i places after the first new key, rather than on it
};

// Element i of a row becomes x[i] * cos[angle] + sign * x[partner] * sin[angle].
struct rotary_pair {
    int partner, angle;
    float sign;
};

HOST_DEVICE struct rotary_pair rotary_pair_of(int element, int rotary_dim, bool interleaved) {
    int half = rotary_dim / 2;
    bool second = interleaved ? element % 2 : element >= half;
    int distance = interleaved ? 1 : half, first = second ? element - distance : element;
    struct rotary_pair pair = {second ? first : first + distance, interleaved ? first / 2 : first,
                               second ? 1.0f : -1.0f};
    return pair;
}
