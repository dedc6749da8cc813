// The backward kernel for sm_90a: one warpgroup feeds shared memory by TMA, and two run wgmma.
#include "kernels/device/backward/group_sums.cuh"
#include "kernels/device/backward/hopper/narrow.cuh"
#include "kernels/device/backward/hopper/wide.cuh"
#include "kernels/device/backward/hopper/writer.cuh"
#include "kernels/device/backward/records.cuh"

// nvcc -arch=sm_90a also compiles for plain sm_90, which has no wgmma.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)

// A block has 168 registers for each of 384 threads.
constexpr int CONSUMER_REGISTERS = 240, PRODUCER_REGISTERS = 24;
constexpr bool TRADE_REGISTERS = LOG_LEVEL < 2; // printf needs more than a producer would have

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    KERNEL_NAME(const __grid_constant__ backward_maps maps, const __grid_constant__ attention_params p,
                const __grid_constant__ backward_params g) {
    extern __shared__ __align__(1024) char tiles[];
    Storage &shared = *(Storage *)tiles;
    int warp = warp_index();

    if (warp == 0 && elect_one()) {
        shared.control.init();
        publish_barriers();
    }
    CLUSTER > 1 ? cluster_sync() : __syncthreads();
    wait_for_previous_kernel();
    let_next_kernel_start();

    if (warp < 4) {
        if (TRADE_REGISTERS)
            shrink_registers<PRODUCER_REGISTERS>();
        if (warp == 0)
            produce_work_and_queries({p, g}, maps, shared);
        else if (warp == 1)
            produce_keys(p, maps, shared);
#if !WIDE
        else
            Writer{{p, g}, maps, shared, warp - 2}.run_tiles();
#endif
    } else {
        if (TRADE_REGISTERS)
            grow_registers<CONSUMER_REGISTERS>();
        consume({p, g}, shared, warp - 4);
    }
    // A block must outlive its partner's copies and arrivals.
    if (CLUSTER > 1)
        cluster_sync();
}
#endif
