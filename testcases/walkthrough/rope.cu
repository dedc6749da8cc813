// Rotary position embedding for a long context. Built with --use_fast_math, it gives wrong numbers.
// `rope FILE` saves the result as raw float32 of shape [256, 32]; without a file it prints the last row.
#include <cmath>
#include <cstdio>

constexpr int rows = 256, dims = 32, position_step = 512;

__device__ float2 rotate(float2 pair, float angle) {
    float sine = sinf(angle), cosine = cosf(angle);
    return {pair.x * cosine - pair.y * sine, pair.x * sine + pair.y * cosine};
}

__global__ void rope(float2 *x, const float *frequencies) {
    int position = blockIdx.x * position_step;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = rotate(x[i], position * frequencies[threadIdx.x]);
}

int main(int argc, char **argv) {
    float *x, *frequencies;
    if (cudaMallocManaged(&x, rows * dims * sizeof(float)) ||
        cudaMallocManaged(&frequencies, dims * sizeof(float)))
        return 1;
    for (int i = 0; i < rows * dims; i++)
        x[i] = (i * 37 % 101 - 50) / 32.0f;
    for (int i = 0; i < dims / 2; i++)
        frequencies[i] = std::pow(10000.0, -2.0 * i / dims);

    rope<<<rows, dims / 2>>>(reinterpret_cast<float2 *>(x), frequencies);
    if (cudaDeviceSynchronize())
        return 1;

    if (argc > 1) {
        FILE *out = fopen(argv[1], "wb");
        return !out || fwrite(x, sizeof(float), rows * dims, out) != rows * dims || fclose(out);
    }
    for (int i = 0; i < dims; i++)
        printf("%f\n", x[(rows - 1) * dims + i]);
}
