// Makes a block mask from the user's mask function, with a block of threads for each entry.
#include "kernels/device/score/logit.cuh"
#include "kernels/device/shared/selection.h"
#include "kernels/device/shared/sequence.h"

// `heads` is how many query heads share an entry and can differ in the function's eyes.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL_NAME(const __grid_constant__ attention_params p, int heads) {
    const block_selection &blocks = p.selection;
    u32 query_blocks = ceil_div(p.max_seq_q, blocks.block_q.value), entry = blockIdx.x;
    int batch = blocks.batch_stride ? entry / (u32)blocks.batch_stride : 0;
    u32 in_batch = entry - batch * blocks.batch_stride;
    int first_head = in_batch / (query_blocks * blocks.key_blocks) * heads;
    int first_query = in_batch / blocks.key_blocks % query_blocks * blocks.block_q.value;
    int first_key = in_batch % blocks.key_blocks * blocks.block_k.value;
    int seq_q = query_extent(&p, batch).length, seq_k = key_extent(&p, batch).length;
    int end_query = min(first_query + blocks.block_q.value, seq_q);
    int end_key = min(first_key + blocks.block_k.value, seq_k);

    bool any = false, all = true;
    for (int head = first_head; head < first_head + heads; head++) {
        for (int key = first_key + threadIdx.x; key < end_key; key += THREADS) {
#pragma unroll 16
            for (int query = first_query; query < end_query; query++) {
                bool sees = user_sees(p, {batch, head, query, key, seq_q, seq_k});
                any |= sees;
                all &= sees;
            }
        }
    }
    any = __syncthreads_or(any);
    all = __syncthreads_and(all);
    if (threadIdx.x == 0)
        const_cast<unsigned char *>(blocks.mask)[entry] = !any  ? BLOCK_HIDDEN
                                                          : all ? BLOCK_VISIBLE
                                                                : BLOCK_MIXED;
}
