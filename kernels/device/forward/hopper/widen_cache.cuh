// Copies an FP8 cache into the workspace as 16-bit values, with zeros past each sequence's end. Where many
// tiles read each key, that costs less than if each of them widened it.
#pragma once

#include "kernels/device/forward/hopper/copied_block.cuh"
#include "kernels/device/tile/widen.cuh"

#if WIDEN_AHEAD
// Of one block and head. A thread takes eight elements at a time; `dim` is the tensor's, and DIM the tile's.
template <int DIM>
DEVICE void widen_rows(const attention_params &p, const tensor &from, int dim, const CopiedBlock &block,
                       char *copies) {
    constexpr int ROW_CHUNKS = DIM / 8, ROUNDS = (TILE_K * ROW_CHUNKS + COPY_THREADS - 1) / COPY_THREADS;
    uint2 bytes[ROUNDS];
    UNROLL
    for (int i = 0; i < ROUNDS; i++) {
        u32 chunk = i * COPY_THREADS + threadIdx.x, column = chunk % ROW_CHUNKS * 8;
        SourceRow row = block.row(p, from, min(chunk / ROW_CHUNKS, TILE_K - 1));
        bytes[i] = row.valid && int(column) < dim ? *(const uint2 *)(row.bytes + column) : uint2{0, 0};
    }
    auto *to = (uint4 *)copies + (long long)blockIdx.x * TILE_K * ROW_CHUNKS;
    UNROLL
    for (int i = 0; i < ROUNDS; i++) {
        u32 chunk = i * COPY_THREADS + threadIdx.x;
        if (chunk < TILE_K * ROW_CHUNKS)
            to[chunk] = {widen_pair<0, 1>(bytes[i].x), widen_pair<2, 3>(bytes[i].x),
                         widen_pair<0, 1>(bytes[i].y), widen_pair<2, 3>(bytes[i].y)};
    }
}

extern "C" __global__ void __launch_bounds__(COPY_THREADS)
    kerf_widen_cache(const __grid_constant__ attention_params p, char *values, char *keys) {
    let_next_kernel_start();
    CopiedBlock block(p);
    if (!block.is_seen(p))
        return;
    if (blockIdx.y == 0)
        widen_rows<HEAD_DIM>(p, p.k, p.head_dim, block, keys);
    else
        widen_rows<HEAD_DIM_V>(p, p.v, p.head_dim_v, block, values);
}
#endif
