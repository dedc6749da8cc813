// The asynchronous matrix instruction of sm_90a, issued by a warpgroup (four warps) for 64 rows:
//
//     wgmma<TYPE, A_TRANSPOSED, B_TRANSPOSED>(sum, a_descriptor, b_descriptor, accumulate)
//     wgmma_registers<TYPE, B_TRANSPOSED>(sum, a_fragment, b_descriptor, accumulate)
//
// The width is twice the length of `sum`, and the depth 32 bytes. An operand whose rows run along the depth
// is plain, as Q and K are in Q K^T; one whose rows are the depth is transposed, as V is in P V.
#pragma once

#include "kernels/device/ptx/wgmma_shapes.cuh"

constexpr int WARPGROUP_THREADS = 128;
constexpr int WARPGROUP_ROWS = 64;

// Descriptors for a Tile (see tile/layout.cuh) at a shared address.
template <class Tile> struct MatrixDescriptor {
    static constexpr u64 SWIZZLE = Tile::SLAB_BYTES == 128 ? 1 : Tile::SLAB_BYTES == 64 ? 2 : 3;
    static constexpr u32 HIGH_WORD = 8 * Tile::SLAB_BYTES / 16 | SWIZZLE << 30;
    u32 low_word;

    DEVICE explicit MatrixDescriptor(u32 address)
        : low_word((address & 0x3ffff) / 16 | Tile::SLAB_STRIDE / 16 << 16) {}

    // For an array of tiles that starts with this one.
    DEVICE MatrixDescriptor nth(u32 index) const {
        MatrixDescriptor other = *this;
        other.low_word += index * (Tile::BYTES / 16);
        return other;
    }

    DEVICE u64 at(int bytes) const {
        return (u64)HIGH_WORD << 32 | (low_word + bytes / 16);
    }

    // Bytes 32 * step onwards of every row.
    DEVICE u64 plain(int step) const {
        return at(32 * step / Tile::SLAB_BYTES * Tile::SLAB_STRIDE + 32 * step % Tile::SLAB_BYTES);
    }

    // Rows 16 * step onwards.
    DEVICE u64 transposed(int step) const {
        return at(16 * step * Tile::SLAB_BYTES);
    }
};

// Before the first wgmma that uses registers which other instructions wrote.
DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving work on these registers across a neighbouring fence or wait.
template <int N> DEVICE void pin(float (&values)[N]) {
    UNROLL
    for (int i = 0; i < N; i++)
        asm volatile("" : "+f"(values[i])::"memory");
}

template <int N> DEVICE void pin(u32 (&values)[N]) {
    UNROLL
    for (int i = 0; i < N; i++)
        asm volatile("" : "+r"(values[i])::"memory");
}

// Warpgroups trade registers; every warp of one makes the same call.
template <int COUNT> DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}
