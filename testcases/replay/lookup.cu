// Ten launches of a table lookup. "graph" makes them from a CUDA graph; "overrun" gives the seventh an index
// one past the table, which stays within the allocation's page.
#include <cstdio>
#include <cstring>
#include <vector>

__constant__ float gain;

__global__ void look_up(const float *table, const int *ids, float *sums) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    sums[i] += gain * table[ids[i]];
}

template <class T> T *upload(const std::vector<T> &values) {
    T *memory;
    cudaMalloc(&memory, values.size() * sizeof(T));
    cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return memory;
}

int main(int argc, char **argv) {
    const int n = 1024;
    const float half = 0.5f;
    const char *mode = argc > 1 ? argv[1] : "";
    float *table = upload(std::vector<float>(n, 6)), *sums = upload(std::vector<float>(n)), sum = 0;
    int *ids = upload(std::vector<int>(n, 5));
    cudaMemcpyToSymbol(gain, &half, sizeof half);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    look_up<<<n / 128, 128, 0, stream>>>(table, ids, sums);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph, 0);

    for (int step = 1; step <= 10; step++) {
        if (step == 7 && !strcmp(mode, "overrun"))
            cudaMemcpy(ids + 700, &n, sizeof n, cudaMemcpyHostToDevice);
        if (!strcmp(mode, "graph"))
            cudaGraphLaunch(executable, stream);
        else
            look_up<<<n / 128, 128, 0, stream>>>(table, ids, sums);
    }
    cudaMemcpy(&sum, sums, sizeof sum, cudaMemcpyDeviceToHost);
    cudaFree(table);
    cudaError_t status = cudaGetLastError();
    printf("sum %g, %s\n", sum, cudaGetErrorString(status));
    return status != cudaSuccess;
}
