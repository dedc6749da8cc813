// Clears the rows of packed results that lie in no sequence. A warp takes one head of a row at a time, and
// blockIdx.y picks the result.
#include "kernels/device/shared/unused_rows_params.h"
#include "kernels/device/tile/fragment.cuh"

constexpr int BLOCK_WARPS = CLEAR_THREADS / 32;

DEVICE int warp_in_grid() {
    return blockIdx.x * BLOCK_WARPS + threadIdx.x / 32;
}

DEVICE void clear_row(const packed_result &result, int row, int head) {
    char *bytes = tensor_row(&result.tensor, 2, 0, row, head);
    for (int column = 8 * lane_index(); column < result.dim; column += 8 * 32)
        store_chunk<!UNALIGNED_TENSORS>(bytes + 2 * column, {0, 0, 0, 0});
    if (result.lse && lane_index() == 0)
        result.lse[(long long)head * result.total + row] = NEGATIVE_INFINITY;
}

// Before the first sequence, and after the last.
DEVICE void clear_ends(const packed_result &result, int begin, int end) {
    long long count = (long long)(result.total - (end - begin)) * result.heads;
    for (long long i = warp_in_grid(); i < count; i += gridDim.x * BLOCK_WARPS) {
        int row = i / result.heads;
        clear_row(result, row < begin ? row : row + end - begin, i % result.heads);
    }
}

// After what each sequence uses. The lanes look at rows that lie far apart, so that all warps share a gap.
DEVICE void clear_gaps(const packed_result &result, int sequences, int begin, int end) {
    int warps = gridDim.x * BLOCK_WARPS;
    for (long long first = begin + warp_in_grid(); first < end; first += 32 * warps) {
        int row = min(first + lane_index() * warps, (long long)end);
        int batch = packed_sequence_of_row(result.cu_seqlens, sequences, row);
        bool unused = row < end && row - result.cu_seqlens[batch] >= result.seqused[batch];
        for (u32 lanes = __ballot_sync(ALL_LANES, unused); lanes; lanes &= lanes - 1)
            for (int head = 0; head < result.heads; head++)
                clear_row(result, first + (__ffs(lanes) - 1) * warps, head);
    }
}

extern "C" __global__ void __launch_bounds__(CLEAR_THREADS)
    KERNEL_NAME(const __grid_constant__ unused_rows_params p) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const packed_result &result = p.results[blockIdx.y];
    int begin = p.batch ? int_clamp(result.cu_seqlens[0], 0, result.total) : 0;
    int end = p.batch ? int_clamp(result.cu_seqlens[p.batch], begin, result.total) : 0;
    clear_ends(result, begin, end);
    if (SEQUSED && result.seqused)
        clear_gaps(result, p.batch, begin, end);
}
