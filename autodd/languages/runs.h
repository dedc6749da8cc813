// Runs of neighbours in a sequence: its halves, quarters and so on. Deleting those takes about log n tests
// where deleting single items would take n.
#pragma once

#include <stddef.h>

// Shorter runs are many, and can wait until the sequence is shorter.
static inline size_t shortest_run(size_t count) {
    size_t size = 4;
    while (size * 32 < count)
        size *= 2;
    return size;
}

static inline size_t run_end(size_t first, size_t size, size_t count) {
    return first + size < count ? first + size : count;
}

#define FOR_RUNS(first, size, count)                                                                         \
    for (size_t size = shortest_run(count); (size) < (count); (size) *= 2)                                   \
        for (size_t first = 0; (first) + (size) / 2 < (count); (first) += (size))
