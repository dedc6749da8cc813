// The forward kernel for sm_90a: one warpgroup feeds shared memory by TMA, and one to four run wgmma.
#include "kernels/device/forward/hopper/consumer.cuh"
#include "kernels/device/forward/hopper/transpose_values.cuh"
#include "kernels/device/forward/hopper/widen_cache.cuh"
#include "kernels/device/forward/hopper/widener.cuh"
#include "kernels/device/forward/merge_pieces.cuh"

// nvcc -arch=sm_90a also compiles for plain sm_90, which has no wgmma.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)

// The warpgroups divide what the block starts with: 3 x 168, 4 x 128 or 5 x 96 registers.
constexpr int WARPGROUPS = THREADS / WARPGROUP_THREADS, ALL_REGISTERS = 64 / WARPGROUPS * 8 * WARPGROUPS;
constexpr bool BUSY_PRODUCER = HEAD_DIM > 384 || (SCHEDULER == SCHEDULER_LINE && HEAD_DIM_V <= 128 && !WIDEN);
constexpr int PRODUCER_REGISTERS = CONSUMERS > 2 ? 32 : BUSY_PRODUCER ? 40 : 24;
constexpr int WIDENER_REGISTERS = WIDEN ? 40 : 0;
constexpr int CONSUMER_SHARE = (ALL_REGISTERS - PRODUCER_REGISTERS - WIDENER_REGISTERS) / CONSUMERS / 8 * 8;
constexpr int CONSUMER_REGISTERS = CONSUMER_SHARE < 240 ? CONSUMER_SHARE : 240;
// printf needs more than a producer keeps, so a kernel that logs spills instead.
constexpr bool TRADE_REGISTERS = LOG_LEVEL < 2 && WARPGROUPS > 2;

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    KERNEL_NAME(const __grid_constant__ hopper_maps maps, const __grid_constant__ attention_params p,
                const __grid_constant__ tile_order order) {
    extern __shared__ __align__(1024) char tiles[];
    Block block = {p, order, maps, *(Storage *)tiles};
    int warp = warp_index();

    if (warp == 0 && elect_one()) {
        block.shared.control.init(is_lean(order) ? 4 : 4 * CONSUMERS);
        publish_barriers();
    } else if (warp == 1 && lane_index() < (GATHER_Q ? 2 : TMA_STORE ? 4 : 3)) {
        prefetch_map((&maps.k)[lane_index()]);
    }
    CLUSTER > 1 ? cluster_sync() : __syncthreads();

    if (warp < 4) {
        if (TRADE_REGISTERS)
            shrink_registers<PRODUCER_REGISTERS>();
        produce(block, warp);
#if WIDEN
    } else if (warp >= 4 + 4 * CONSUMERS) {
        if (TRADE_REGISTERS)
            shrink_registers<WIDENER_REGISTERS>();
        widen(block);
#endif
    } else if (!is_lean(order) || warp < 8) {
        if (TRADE_REGISTERS)
            grow_registers<CONSUMER_REGISTERS>();
        Consumer(block, warp - 4).run();
    }
    // A block must outlive its partner's arrivals at its barriers.
    if (CLUSTER > 1)
        cluster_sync();
}
#endif
