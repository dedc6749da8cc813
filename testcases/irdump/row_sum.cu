// A small templated kernel, with a loop that the compiler unrolls.
#define SQUARE(x) ((x) * (x))

template <typename T> __device__ T square(T x) {
    return SQUARE(x);
}

template <typename T, int N> __global__ void row_sum(const T *in, T *out) {
    __shared__ T sums[64];
    T sum = 0;
    for (int i = 0; i < N; i++)
        sum += square(in[threadIdx.x * N + i]);
    sums[threadIdx.x] = sum;
    __syncthreads();
    out[threadIdx.x] = sums[63 - threadIdx.x];
}

template __global__ void row_sum<float, 4>(const float *, float *);
template __global__ void row_sum<int, 2>(const int *, int *);
