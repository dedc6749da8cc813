// The kernels around the main one, which fill the workspace's records and turn them into dq and dsinks.
#pragma once

#include "kernels/device/backward/dq_sums.cuh"
#include "kernels/device/backward/extra_gradients.cuh"
#include "kernels/device/tile/load.cuh"

constexpr int RECORD_THREADS = 2 * TILE_Q;

// Blocks take the records last first: the main kernel starts with the first and ends with the last, so each
// kernel begins with what the one before has left in the L2 cache.
struct Record {
    u32 index;
    int head;
    extent rows;

    DEVICE explicit Record(const attention_params &p)
        : index(gridDim.x - 1 - blockIdx.x), head(index % p.heads),
          rows(query_block_extent(&p, index / p.heads, TILE_Q)) {}

    DEVICE char *row(const tensor &of, int query) const {
        return tensor_row(&of, 2, rows.slot, rows.start + query, head);
    }
    DEVICE long long lse_index(const attention_params &p, int query) const {
        return rows.slot * p.lse_batch_stride + head * p.lse_head_stride + rows.start + query;
    }
};

DEVICE float dot_chunks(uint4 a, uint4 b) {
    u32 left[4] = {a.x, a.y, a.z, a.w}, right[4] = {b.x, b.y, b.z, b.w};
    float sum = 0;
    UNROLL
    for (int i = 0; i < 4; i++) {
        float2 x = unpack_pair<DTYPE>(left[i]), y = unpack_pair<DTYPE>(right[i]);
        sum = fmaf(x.x, y.x, fmaf(x.y, y.y, sum));
    }
    return sum;
}

// This lane's share of a row's out * dout - dlse; eight lanes share a row.
DEVICE float partial_delta(const Run &run, const Record &record, int query) {
    constexpr Copy HOW = UNALIGNED_TENSORS ? Copy::UNALIGNED : Copy::VECTOR;
    float sum = 0;
    UNROLL
    for (int first = 0; first < HEAD_DIM_V; first += 64) {
        int dim = first + threadIdx.x % 8 * 8;
        bool valid = query < record.rows.length && dim < run.p.head_dim_v;
        sum += dot_chunks(read_chunk<HOW>(record.row(run.p.out, query) + 2 * dim, valid),
                          read_chunk<HOW>(record.row(run.g.dout, query) + 2 * dim, valid));
    }
    // A row that sees no key has no weight for dlse to reach, whatever it holds.
    if (run.g.dlse && threadIdx.x % 8 == 0 && query < record.rows.length) {
        long long index = record.lse_index(run.p, query);
        sum -= run.p.lse[index] == NEGATIVE_INFINITY ? 0 : run.g.dlse[index];
    }
    return sum;
}

DEVICE bool sees_keys(const attention_params &p, int block, int queries) {
    int batch = sequence_of_query_block(&p, block, TILE_Q), seq_k = key_extent(&p, batch).length;
    int position =
        (block - first_query_block(&p, batch, TILE_Q)) * TILE_Q + seq_k - query_extent(&p, batch).length;
    return visible_blocks(MASK, &p.mask, position, position + queries - 1, seq_k, TILE_K).all.end > 0;
}

// A row that sees no key gets weights of 0, like one past the end. An LSE so large that its last bit is worth
// a factor of e no longer tells the weights, and NaN is better than gradients that are quietly wrong.
DEVICE float shift_of(float lse) {
    if (lse == NEGATIVE_INFINITY)
        return lse;
    return fabsf(lse) < 0x1p23f ? -lse * LOG2_E : __int_as_float(0x7fffffff);
}

extern "C" __global__ void __launch_bounds__(RECORD_THREADS)
    kerf_open_records(const __grid_constant__ attention_params p, const __grid_constant__ backward_params g) {
    let_next_kernel_start();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *g.order.counter = 0;
    if (EXTRA_GRADIENTS)
        clear_extra_gradients(p);
    if (!g.query_blocks)
        return;
    Record record(p);
    float delta[4], lse = NEGATIVE_INFINITY;
    if (threadIdx.x < record.rows.length)
        lse = p.lse[record.lse_index(p, threadIdx.x)];
    UNROLL
    for (int pass = 0; pass < 4; pass++)
        delta[pass] = partial_delta({p, g}, record, pass * TILE_Q / 4 + threadIdx.x / 8);

    float *terms = g.row_terms + (u64)record.index * 2 * TILE_Q;
    if (threadIdx.x < TILE_Q)
        terms[term_slot(threadIdx.x)] = shift_of(lse);
    UNROLL
    for (int pass = 0; pass < 4; pass++) {
        float sum = row_sum(delta[pass]);
        sum += __shfl_xor_sync(ALL_LANES, sum, 4);
        if (threadIdx.x % 8 == 0)
            terms[TILE_Q + term_slot(pass * TILE_Q / 4 + threadIdx.x / 8)] = sum;
    }
    if (threadIdx.x == 0)
        g.turns[record.index] = 0;
    if (FIRST_TURN_STORES && sees_keys(p, record.index / p.heads, record.rows.length))
        return;
    UNROLL
    for (int i = 0; i < RECORD_SUMS / 4; i += RECORD_THREADS)
        ((float4 *)dq_fragment(g, record.index, 0, 0))[i + threadIdx.x] = {0, 0, 0, 0};
}

// A warp writes 16 rows of dq.
extern "C" __global__ void __launch_bounds__(RECORD_THREADS, 2)
    kerf_write_dq(const __grid_constant__ attention_params p, const __grid_constant__ backward_params g) {
    Record record(p);
    int first = threadIdx.x / 32 * 16;
    wait_for_previous_kernel();
    if (first >= record.rows.length)
        return;
    u32 packed[HEAD_DIM / 4];
    char *rows[2];
    UNROLL
    for (int half = 0; half < 2; half++) {
        UNROLL
        for (int dim = 0; dim < HEAD_DIM; dim += 16) {
            float4 sums = ((const float4 *)dq_fragment(g, record.index, dim, first + 8 * half))[lane_index()];
            packed[dim / 4 + half] = pack_pair<DTYPE>(sums.x * p.scale, sums.y * p.scale);
            packed[dim / 4 + 2 + half] = pack_pair<DTYPE>(sums.z * p.scale, sums.w * p.scale);
        }
        int query = first + lane_row(half);
        rows[half] = query < record.rows.length ? record.row(g.dq, query) : nullptr;
    }
    UNROLL
    for (u32 &pair : packed)
        pair = transpose_matrix(pair);
    store_fragment<!UNALIGNED_TENSORS>(rows, packed, p.head_dim);
}

// dsink = -sum of exp(sink - lse) * delta over a head's rows. One block adds them up, in a fixed order.
extern "C" __global__ void kerf_write_dsinks(const __grid_constant__ attention_params p,
                                             const __grid_constant__ backward_params g) {
    __shared__ float warp_sums[32];
    float sink = p.sinks[blockIdx.x] * LOG2_E, sum = 0;
    for (u64 row = threadIdx.x; row < (u64)g.query_blocks * TILE_Q; row += blockDim.x) {
        const float *terms = g.row_terms + (row / TILE_Q * p.heads + blockIdx.x) * 2 * TILE_Q + row % TILE_Q;
        sum -= fast_exp2(sink + terms[0]) * terms[TILE_Q];
    }
    warp_sums[threadIdx.x / 32] = warp_sum(sum);
    __syncthreads();
    sum = warp_sum(lane_index() < blockDim.x / 32 ? warp_sums[lane_index()] : 0);
    if (threadIdx.x == 0)
        g.dsinks[blockIdx.x] = sum;
}
