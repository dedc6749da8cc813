// Types and one-instruction helpers that every kernel uses.
#pragma once

#include "kernels/device/shared/choices.h"

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define NEGATIVE_INFINITY __int_as_float(0xff800000)

#if LOG_LEVEL >= 2
extern "C" __device__ int printf(const char *format, ...);
#endif

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 ALL_LANES = 0xffffffff;
constexpr float LOG2_E = 1.4426950408889634f;
[[maybe_unused]] constexpr float LN_2 = 0.6931471805599453f;

DEVICE int lane_index() {
    return threadIdx.x % 32;
}

// The same value, which the compiler now knows to be equal across the warp and keeps in a uniform register.
DEVICE int warp_uniform(int value) {
    return __shfl_sync(ALL_LANES, value, 0);
}

// The same value, of whose origin the compiler now knows nothing, so it keeps the sum that made it whole.
DEVICE int opaque(int value) {
    asm("" : "+r"(value));
    return value;
}

DEVICE const char *opaque(const char *address) {
    asm("" : "+l"(address));
    return address;
}

DEVICE int warp_index() {
    return warp_uniform(threadIdx.x / 32);
}

DEVICE u32 shared_address(const void *pointer) {
    return (u32)__cvta_generic_to_shared(pointer);
}

DEVICE int sm_index() {
    int index;
    asm("mov.u32 %0, %%smid;" : "=r"(index));
    return index;
}

DEVICE float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float fast_log2(float x) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float min_or_nan(float a, float b) {
    float least;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(least) : "f"(a), "f"(b));
    return least;
}

DEVICE float fast_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float fast_tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

// Rounds two floats to a 16-bit type; `low` takes the lower address.
template <int TYPE> DEVICE u32 pack_pair(float low, float high) {
    static_assert(TYPE == TYPE_FP16 || TYPE == TYPE_BF16, "pairs are of 16-bit types");
    u32 pair;
    if constexpr (TYPE == TYPE_FP16)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// Rounds four floats to e4m3, saturating; `a` takes the lowest address.
DEVICE u32 pack_e4m3(float a, float b, float c, float d) {
    u32 four;
    asm("{.reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
        " cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high};}"
        : "=r"(four)
        : "f"(a), "f"(b), "f"(c), "f"(d));
    return four;
}

// Four e4m3 values as two pairs of fp16. sm_89 and later.
DEVICE uint2 widen_e4m3(u32 four) {
    uint2 pairs;
    asm volatile("{.reg .b16 low, high; mov.b32 {low, high}, %2;"
                 " cvt.rn.f16x2.e4m3x2 %0, low; cvt.rn.f16x2.e4m3x2 %1, high;}"
                 : "=r"(pairs.x), "=r"(pairs.y)
                 : "r"(four));
    return pairs;
}

template <int TYPE> DEVICE float2 unpack_pair(u32 pair) {
    static_assert(TYPE == TYPE_FP16 || TYPE == TYPE_BF16, "pairs are of 16-bit types");
    float2 values = {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
    if constexpr (TYPE == TYPE_FP16)
        asm("{.reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
            : "=f"(values.x), "=f"(values.y)
            : "r"(pair));
    return values;
}

// Programmatic dependent launch: a kernel launched with overlap_previous may start once every block of the
// one before it has let it, and must wait before it reads that kernel's results. No-ops before sm_90.
DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Named barriers, numbered 1 to 15, among `threads` threads.
DEVICE void named_sync(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

DEVICE void named_arrive(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
