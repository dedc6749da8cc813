// The forward kernel for sm_90a: one warpgroup feeds shared memory by TMA, and two to four run wgmma.
#include "kernels/device/forward/hopper/consumer.cuh"
#include "kernels/device/forward/hopper/transpose_values.cuh"

// nvcc -arch=sm_90a also compiles for plain sm_90, which has no wgmma.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)

// The warpgroups divide what the block starts with: 3 x 168, 4 x 128 or 5 x 96 registers.
constexpr int CONSUMER_REGISTERS = CONSUMERS == 4 ? 112 : CONSUMERS == 3 ? 160 : 240;
constexpr int PRODUCER_REGISTERS = CONSUMERS > 2 ? 32 : 24;
// printf needs more than a producer keeps, so a kernel that logs spills instead.
constexpr bool TRADE_REGISTERS = LOG_LEVEL < 2;

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    KERNEL_NAME(const __grid_constant__ hopper_maps maps, const __grid_constant__ attention_params p,
                const __grid_constant__ tile_order order) {
    extern __shared__ __align__(1024) char tiles[];
    Block block = {p, order, maps, *(Storage *)tiles};
    int warp = warp_index();

    if (warp == 0 && elect_one()) {
        block.shared.control.init();
        publish_barriers();
    } else if (warp == 1 && lane_index() < (TMA_STORE ? 4 : 3)) {
        prefetch_map((&maps.q)[lane_index()]);
    }
    CLUSTER > 1 ? cluster_sync() : __syncthreads();

    if (warp < 4) {
        if (TRADE_REGISTERS)
            shrink_registers<PRODUCER_REGISTERS>();
        produce(block, warp);
    } else {
        if (TRADE_REGISTERS)
            grow_registers<CONSUMER_REGISTERS>();
        Consumer(block, warp - 4).run();
    }
    // A block must outlive its partner's arrivals at its barriers.
    if (CLUSTER > 1)
        cluster_sync();
}
#endif
