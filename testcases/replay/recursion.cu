// A kernel that recurses far deeper than the default stack allows, and that prefers a carveout.
#include <cstdio>

__device__ __noinline__ int descend(int depth) {
    volatile int frame[32];
    frame[depth % 32] = depth;
    return depth ? descend(depth - 1) + frame[depth % 32] : 0;
}

__global__ void sum_to(int depth, int *sum) {
    *sum = descend(depth);
}

int main() {
    int *on_device, sum = 0;
    cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10);
    cudaFuncSetAttribute(sum_to, cudaFuncAttributePreferredSharedMemoryCarveout, 25);
    cudaMalloc(&on_device, sizeof sum);
    sum_to<<<1, 1>>>(100, on_device);
    cudaError_t status = cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost);
    printf("sum %d, %s\n", sum, cudaGetErrorString(status));
    return status != cudaSuccess;
}
