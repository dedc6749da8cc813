// The kernel of kerf_attn_merge(). A warp takes a row, so that the output may replace one of the parts.
#include "kernels/device/shared/merge_params.h"
#include "kernels/device/tile/merge.cuh"

extern "C" __global__ void __launch_bounds__(MERGE_PARTS_THREADS)
    KERNEL_NAME(const __grid_constant__ merge_params p) {
    u32 row = blockIdx.x * (MERGE_PARTS_THREADS / 32) + threadIdx.x / 32;
    int head = row % p.heads, token = row / p.heads % p.seq_q, batch = row / p.heads / p.seq_q;
    if (batch >= p.batch)
        return;
    int lse_index = (batch * p.heads + head) * p.seq_q + token;
    float lse = 0;
    for (int column = 4 * lane_index(); column < p.head_dim_v; column += 4 * 32) {
        WeightedSum sum = sum_all<4>(0, 1, p.parts, [&](int part) {
            uint2 words = *(const uint2 *)(tensor_row(&p.part_out[part], 2, batch, token, head) + 2 * column);
            Piece piece = {unpack_values<DTYPE>(words), Mass::of_logit(p.part_lse[part][lse_index])};
            return piece.mass.total == 0 ? empty_piece() : piece; // whatever its values are
        });
        Piece merged = sum.result();
        store_values<DTYPE, true>(tensor_row(&p.out, 2, batch, token, head) + 2 * column, merged.values);
        lse = merged.mass.lse();
    }
    __syncwarp();
    if (p.lse && lane_index() == 0)
        p.lse[lse_index] = lse;
}
