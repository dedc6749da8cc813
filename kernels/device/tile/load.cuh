// Filling a SharedTile from global memory without TMA.
#pragma once

#include "kernels/device/tile/layout.cuh"

enum class Copy {
    ASYNC,    // cp.async; the caller commits and waits
    HINTED,   // the same, under an eviction_policy()
    VECTOR,   // 16 bytes at a time, through registers
    UNALIGNED // two bytes at a time
};

// 16 bytes, or zeros without reading.
template <Copy HOW> DEVICE uint4 read_chunk(const char *from, bool valid) {
    uint4 bytes = {0, 0, 0, 0};
    if (valid && HOW == Copy::VECTOR) {
        bytes = *(const uint4 *)from;
    } else if (valid) {
        const auto *halves = (const unsigned short *)from;
        auto word = [=](int i) { return halves[2 * i] | (u32)halves[2 * i + 1] << 16; };
        bytes = {word(0), word(1), word(2), word(3)};
    }
    return bytes;
}

template <Copy HOW> DEVICE void copy_chunk(u32 to, const char *from, bool valid, u64 policy = 0) {
    if constexpr (HOW == Copy::ASYNC)
        copy_async(to, from, valid);
    else if constexpr (HOW == Copy::HINTED)
        copy_async(to, from, valid, policy);
    else
        store_shared(to, read_chunk<HOW>(from, valid));
}

struct SourceRow {
    const char *bytes;
    bool valid;
};

// LOADERS threads, numbered by `thread`, copy the rows that source(row) gives. Rows that are not valid, and
// what lies past `row_bytes`, become zeros.
template <class Tile, int LOADERS, Copy HOW, class Source>
DEVICE void load_tile(u32 tile, u32 thread, int row_bytes, Source source, u64 policy = 0) {
    constexpr int ROWS_AT_ONCE = LOADERS / Tile::SLAB_CHUNKS;
    int chunk = thread % Tile::SLAB_CHUNKS, first_row = thread / Tile::SLAB_CHUNKS;
    UNROLL
    for (int rows = 0; rows < Tile::ROWS; rows += ROWS_AT_ONCE) {
        if (rows + ROWS_AT_ONCE > Tile::ROWS && first_row + rows >= Tile::ROWS)
            break;
        SourceRow row = source(first_row + rows);
        // The swizzle repeats every eight rows.
        u32 to = tile + Tile::offset(first_row + rows % 8, chunk) + rows / 8 * 8 * Tile::SLAB_BYTES;
        UNROLL
        for (int slab = 0; slab < Tile::SLABS; slab++) {
            int byte = chunk * 16 + slab * Tile::SLAB_BYTES;
            copy_chunk<HOW>(to + slab * Tile::SLAB_STRIDE, row.bytes + byte, row.valid && byte < row_bytes,
                            policy);
        }
    }
}
