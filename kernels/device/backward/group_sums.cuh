// Adds up the dk and dv of a group's parts, where a run has split its groups of query heads.
#pragma once

#include "kernels/device/backward/work.cuh"

// Eight elements of a row, summed over `count` neighbouring heads.
DEVICE uint4 sum_chunk(const char *first, long long head_bytes, int count) {
    float2 sums[4] = {};
    for (int part = 0; part < count; part++) {
        uint4 bytes = *(const uint4 *)(first + part * head_bytes);
        u32 pairs[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
        UNROLL
        for (int i = 0; i < 4; i++) {
            float2 pair = unpack_pair<DTYPE>(pairs[i]);
            sums[i] = {sums[i].x + pair.x, sums[i].y + pair.y};
        }
    }
    auto packed = [&](int i) { return pack_pair<DTYPE>(sums[i].x, sums[i].y); };
    return {packed(0), packed(1), packed(2), packed(3)};
}

// A block takes SUM_ROWS keys of one KV head, of dk or of dv.
extern "C" __global__ void kerf_sum_group_parts(const __grid_constant__ attention_params p,
                                                const __grid_constant__ backward_params g) {
    bool values = blockIdx.x % 2;
    const tensor &parts = values ? g.dv : g.dk, &whole = values ? g.whole_dv : g.whole_dk;
    u32 kv_heads = divide(p.kv_heads, g.splits), chunks = (values ? p.head_dim_v : p.head_dim) / 8;
    int kv_head = blockIdx.x / 2 % kv_heads;
    extent rows = query_block_extent(&g.exchanged, blockIdx.x / 2 / kv_heads, SUM_ROWS);
    for (u32 i = threadIdx.x; i < rows.length * chunks; i += blockDim.x) {
        int row = rows.start + i / chunks, byte = i % chunks * 16;
        const char *first = tensor_row(&parts, 2, rows.slot, row, kv_head * g.splits.value) + byte;
        uint4 sum = sum_chunk(first, 2 * parts.head_stride, g.splits.value);
        store_chunk<!UNALIGNED_TENSORS>(tensor_row(&whole, 2, rows.slot, row, kv_head) + byte,
                                        {sum.x, sum.y, sum.z, sum.w});
    }
}
