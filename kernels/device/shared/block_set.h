// The selected blocks of one sequence, as a bitmap. Indices in any order, with repeats and padding, and a
// mask both become one, so a block of the kernel can find its share of them by rank.
#pragma once

#include "kernels/device/shared/arithmetic.h"

#define BLOCK_SET_WORDS 1024
#define BLOCK_SET_CAPACITY (32 * BLOCK_SET_WORDS)

HOST_DEVICE int count_bits(unsigned word) {
#ifdef __CUDACC__
    return __popc(word);
#else
    return __builtin_popcount(word);
#endif
}

// Walks a set upwards. `bits` is what is left of word `word`, and its lowest member has rank `rank`.
struct block_cursor {
    int word, rank;
    unsigned bits;
};

HOST_DEVICE struct block_cursor block_cursor_start(void) {
    struct block_cursor cursor = {-1, 0, 0};
    return cursor;
}

// The member with this rank, which must exist and be no lower than the last one asked for.
HOST_DEVICE int block_with_rank(const unsigned *words, struct block_cursor *cursor, int rank) {
    KEEP_ROLLED
    while (cursor->rank + count_bits(cursor->bits) <= rank) {
        cursor->rank += count_bits(cursor->bits);
        cursor->bits = words[++cursor->word];
    }
    KEEP_ROLLED
    for (; cursor->rank < rank; cursor->rank++)
        cursor->bits &= cursor->bits - 1;
    return 32 * cursor->word + count_bits(~cursor->bits & (cursor->bits - 1));
}
