// What nvcc and NVRTC predefine and the kernels use, declared for clang-tidy, which reads them without a
// toolkit.
#pragma once

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)

using size_t = unsigned long;

struct uint2 {
    unsigned x, y;
};
struct uint4 {
    unsigned x, y, z, w;
};
struct int2 {
    int x, y;
};
struct int4 {
    int x, y, z, w;
};
struct float2 {
    float x, y;
};
struct float4 {
    float x, y, z, w;
};

extern const __device__ uint4 threadIdx, blockIdx, blockDim, gridDim;

#pragma clang force_cuda_host_device begin
template <class A, class B> auto min(A a, B b) -> decltype(a + b);
template <class A, class B> auto max(A a, B b) -> decltype(a + b);
template <class T, class U> T atomicAdd(T *address, U value);
template <class T, class U> T atomicOr(T *address, U value);
template <class T> T atomicCAS(T *address, T expected, T value);
template <class T> T __ldg(const T *address);
template <class T> T __ldcg(const T *address);
template <class T> T __shfl_sync(unsigned lanes, T value, int lane);
template <class T> T __shfl_up_sync(unsigned lanes, T value, int distance);
template <class T> T __shfl_xor_sync(unsigned lanes, T value, int distance);
template <class T> T __reduce_add_sync(unsigned lanes, T value);
template <class T> T __reduce_max_sync(unsigned lanes, T value);
unsigned __ballot_sync(unsigned lanes, int vote);
int __all_sync(unsigned lanes, int vote);
int __any_sync(unsigned lanes, int vote);
void __syncwarp();
int __syncthreads_and(int vote), __syncthreads_or(int vote);
unsigned long __cvta_generic_to_shared(const void *pointer);
unsigned __byte_perm(unsigned low, unsigned high, unsigned selector);
int __clz(int bits);
int __ffs(unsigned bits);
int __popc(unsigned bits);
int __float_as_int(float value);
unsigned __float_as_uint(float value);
float __int_as_float(int bits);
float __uint_as_float(unsigned bits);
float __fadd_rn(float a, float b);
float __fsub_rn(float a, float b);
float __fmul_rn(float a, float b);
float __fdividef(float a, float b);
float __saturatef(float value);
float fabsf(float a), floorf(float a), ceilf(float a), truncf(float a), rintf(float a);
float expf(float a), expm1f(float a), logf(float a), log2f(float a), log1pf(float a), powf(float a, float b);
float sqrtf(float a), rsqrtf(float a), sinpif(float a), cospif(float a), atanf(float a), erff(float a);
float fmaxf(float a, float b);
float fminf(float a, float b);
float fmaf(float a, float b, float c);
#pragma clang force_cuda_host_device end
