// A fragment is a warp's share of a matrix product, 16 rows by 2 N columns in float[N], laid out alike by
// mma and wgmma. Each lane holds two rows, 8 apart, and two neighbouring columns of every 8.
#pragma once

#include "kernels/device/ptx/basics.cuh"

// Which of the lane's two rows element i lies in.
DEVICE constexpr int row_half(int i) {
    return i / 2 % 2;
}

DEVICE int lane_row(int half) {
    return lane_index() / 4 + 8 * half;
}

// Element i is in column lane_column() + column_step(i).
DEVICE int lane_column() {
    return lane_index() % 4 * 2;
}

DEVICE constexpr int column_step(int i) {
    return i / 4 * 8 + i % 2;
}

// Over the four lanes that share a row.
DEVICE float row_max(float value) {
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, 1));
    return fmaxf(value, __shfl_xor_sync(ALL_LANES, value, 2));
}

DEVICE float row_sum(float value) {
    value += __shfl_xor_sync(ALL_LANES, value, 1);
    return value + __shfl_xor_sync(ALL_LANES, value, 2);
}

DEVICE float warp_sum(float value) {
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

template <int N> DEVICE void clear(float (&values)[N]) {
    UNROLL
    for (int i = 0; i < N; i++)
        values[i] = 0;
}

template <int N> DEVICE void scale_rows(float (&values)[N], const float (&factor)[2]) {
    UNROLL
    for (int i = 0; i < N; i++)
        values[i] *= factor[row_half(i)];
}

// Every four registers of the result are the A operand of one step of the next product.
template <int TYPE, int N> DEVICE void pack_fragment(u32 (&packed)[N / 2], const float (&values)[N]) {
    UNROLL
    for (int i = 0; i < N / 2; i++)
        packed[i] = pack_pair<TYPE>(values[2 * i], values[2 * i + 1]);
}

// Of an 8x8 matrix of 16-bit elements, spread over the warp like a quarter of a packed fragment.
DEVICE u32 transpose_matrix(u32 pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}

// Transposes a 4x4 matrix of words among the four lanes of a row.
DEVICE void transpose_among_row_lanes(u32 (&words)[4]) {
    UNROLL
    for (int distance = 1; distance <= 2; distance *= 2) {
        bool upper = lane_index() & distance;
        UNROLL
        for (int i = 0; i < 4; i++) {
            if (i & distance)
                continue;
            u32 got = __shfl_xor_sync(ALL_LANES, upper ? words[i] : words[i + distance], distance);
            words[i] = upper ? got : words[i];
            words[i + distance] = upper ? words[i + distance] : got;
        }
    }
}

// The reverse of store_fragment(), for aligned rows. A null row gives zeros.
template <int N> DEVICE void load_fragment(const char *const (&rows)[2], u32 (&packed)[N]) {
    uint4 chunks[N / 8][2];
    UNROLL
    for (int i = 0; i < N / 4; i++)
        chunks[i / 2][i % 2] =
            rows[i % 2] ? ((const uint4 *)rows[i % 2])[i / 2 * 4 + lane_index() % 4] : uint4{0, 0, 0, 0};
    UNROLL
    for (int i = 0; i < N / 4; i++) {
        uint4 chunk = chunks[i / 2][i % 2];
        u32 words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
        transpose_among_row_lanes(words);
        UNROLL
        for (int k = 0; k < 4; k++)
            packed[i / 2 * 8 + 2 * k + i % 2] = words[k];
    }
}

// 16 bytes to global memory.
template <bool ALIGNED> DEVICE void store_chunk(char *to, const u32 (&words)[4]) {
    if constexpr (ALIGNED) {
        *(uint4 *)to = {words[0], words[1], words[2], words[3]};
    } else {
        UNROLL
        for (int k = 0; k < 8; k++)
            ((unsigned short *)to)[k] = words[k / 2] >> k % 2 * 16;
    }
}

// Writes the first `columns` columns (a multiple of 8) of a packed fragment to global memory, 16 bytes a
// lane. rows[] points at the lane's two rows; a null one is skipped.
template <bool ALIGNED, int N>
DEVICE void store_fragment(char *const (&rows)[2], const u32 (&packed)[N], int columns) {
    static_assert(N % 8 == 0, "the four lanes of a row write 32 columns at a time");
    UNROLL
    for (int i = 0; i < N; i += 8) {
        int column = 4 * i + lane_index() % 4 * 8;
        UNROLL
        for (int half = 0; half < 2; half++) {
            u32 words[4] = {packed[i + half], packed[i + 2 + half], packed[i + 4 + half],
                            packed[i + 6 + half]};
            transpose_among_row_lanes(words);
            if (!rows[half] || column >= columns)
                continue;
            store_chunk<ALIGNED>(rows[half] + 2 * column, words);
        }
    }
}
