// The headers in this folder compile as C for the host and as CUDA for the device, so that the CPU tests
// run the very arithmetic that the GPU runs. They use built-in types only: NVRTC has no <stdint.h>.
#pragma once

#ifdef __CUDACC__
#define HOST_DEVICE static __device__ __forceinline__ __attribute__((unused))
#else
#include <stdbool.h>
#define HOST_DEVICE static inline
#endif

// For short loops, whose unrolling only makes the kernel longer.
#ifdef __CUDACC__
#define KEEP_ROLLED _Pragma("unroll 1")
#else
#define KEEP_ROLLED
#endif

HOST_DEVICE int int_min(int a, int b) {
    return a < b ? a : b;
}

HOST_DEVICE int int_max(int a, int b) {
    return a > b ? a : b;
}

HOST_DEVICE float float_max(float a, float b) {
    return a > b ? a : b;
}

HOST_DEVICE int int_clamp(int value, int low, int high) {
    return int_max(low, int_min(value, high));
}

// For a count that is not negative.
HOST_DEVICE int ceil_div(int count, int step) {
    return (int)(((unsigned)count + (unsigned)step - 1) / (unsigned)step);
}

// On the device, within two units in the last place.
HOST_DEVICE float quotient(float dividend, float divisor) {
#ifdef __CUDACC__
    return __fdividef(dividend, divisor);
#else
    return dividend / divisor;
#endif
}

// The width of the column slabs that a tile with such rows is cut into in shared memory, and so of a TMA box.
#define SLAB_BYTES_OF(row_bytes) ((row_bytes) % 128 == 0 ? 128 : (row_bytes) % 64 == 0 ? 64 : 32)

// Division by a run-time constant as a multiplication and a shift.
struct divisor {
    int value;
    unsigned multiplier, shift;
};

HOST_DEVICE struct divisor divisor_make(int value) {
    struct divisor divisor = {value, 0, 31};
    for (unsigned rest = (unsigned)value - 1; rest; rest >>= 1)
        divisor.shift++;
    divisor.multiplier = (unsigned)(((1ULL << divisor.shift) + (unsigned)value - 1) / (unsigned)value);
    return divisor;
}

// Exact for every number that is not negative.
HOST_DEVICE int divide(int number, struct divisor divisor) {
    return (int)((unsigned long long)(unsigned)number * divisor.multiplier >> divisor.shift);
}
