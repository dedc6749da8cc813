// The MLA kernel for sm_90a. A tile is 64 rows, whose output is too wide for one warpgroup: so one warpgroup
// feeds shared memory by TMA, one computes the weights, and two sum the values.
#include "kernels/device/forward/latent/producer.cuh"
#include "kernels/device/forward/latent/scorer.cuh"
#include "kernels/device/forward/latent/summer.cuh"
#include "kernels/device/forward/merge_pieces.cuh"

// nvcc -arch=sm_90a also compiles for plain sm_90, which has no wgmma.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)

constexpr int PRODUCER_REGISTERS = 24, SCORER_REGISTERS = 168, SUMMER_REGISTERS = 160;
static_assert(PRODUCER_REGISTERS + SCORER_REGISTERS + SUMMERS * SUMMER_REGISTERS == 4 * 128,
              "what the block starts with");

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    KERNEL_NAME(const __grid_constant__ tensor_map map, const __grid_constant__ attention_params p,
                const __grid_constant__ tile_order order) {
    extern __shared__ __align__(1024) char tiles[];
    Block block = {p, order, *(Storage *)tiles};
    int warp = warp_index();

    if (warp == 0 && elect_one()) {
        prefetch_map(map);
        block.shared.control.init();
        publish_barriers();
    }
    CLUSTER > 1 ? cluster_sync() : __syncthreads();

    if (warp < 4) {
        shrink_registers<PRODUCER_REGISTERS>();
        if (warp == 0)
            produce(block, map);
        else if (warp == 1)
            prefetch_queries(block);
    } else if (warp < 8) {
        grow_registers<SCORER_REGISTERS>();
        Scorer(block, warp - 4).run();
    } else {
        grow_registers<SUMMER_REGISTERS>();
        Summer(block, warp - 8).run();
        // A block must outlive its partner's arrivals at its barriers. Warps that have ended are not awaited.
        if (CLUSTER > 1)
            cluster_sync();
    }
}
#endif
