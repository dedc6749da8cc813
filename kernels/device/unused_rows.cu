// Clears the rows of packed results before the first sequence and after the last. A warp takes one head of a
// row at a time, and blockIdx.y picks the result.
#include "kernels/device/shared/unused_rows_params.h"
#include "kernels/device/tile/fragment.cuh"

extern "C" __global__ void __launch_bounds__(CLEAR_THREADS)
    KERNEL_NAME(const __grid_constant__ unused_rows_params p) {
    constexpr int BLOCK_WARPS = CLEAR_THREADS / 32;
    let_next_kernel_start();
    wait_for_previous_kernel();
    const packed_result &result = p.results[blockIdx.y];
    int begin = p.batch ? int_clamp(result.cu_seqlens[0], 0, result.total) : 0;
    int end = p.batch ? int_clamp(result.cu_seqlens[p.batch], begin, result.total) : 0;
    long long count = (long long)(result.total - (end - begin)) * result.heads;
    for (long long i = blockIdx.x * BLOCK_WARPS + threadIdx.x / 32; i < count; i += gridDim.x * BLOCK_WARPS) {
        int row = i / result.heads, head = i % result.heads;
        row += row < begin ? 0 : end - begin;
        char *bytes = tensor_row(&result.tensor, 2, 0, row, head);
        for (int column = 8 * lane_index(); column < result.dim; column += 8 * 32)
            store_chunk<!UNALIGNED_TENSORS>(bytes + 2 * column, {0, 0, 0, 0});
        if (result.lse && lane_index() == 0)
            result.lse[(long long)head * result.total + row] = NEGATIVE_INFINITY;
    }
}
