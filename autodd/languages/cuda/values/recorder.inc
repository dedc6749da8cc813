// Goes in front of a copy of the program, after definitions of AUTODD_SITES and AUTODD_PATH. What is seen
// goes to memory of the host's at once, where it outlives a kernel's fault.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __CUDACC__
#define AUTODD_BOTH __host__ __device__ inline
// Inlined and unrolled, the copy of a large kernel takes minutes to compile.
#undef __forceinline__
#define __forceinline__ __inline__
#else
#define AUTODD_BOTH inline
#endif

struct autodd_slot {
    long long value;
    int type, varies; // the type is 0 until a value is seen
};

static autodd_slot autodd_own_slots[AUTODD_SITES];
static autodd_slot *autodd_slots = autodd_own_slots;

#ifdef __CUDACC__
__device__ volatile autodd_slot *autodd_device_slots; // if static, clang would know it by another name
static __device__ unsigned long long
    autodd_first[AUTODD_SITES]; // twice the value plus 1, or 2 once it varies
#endif

__attribute__((noinline)) static AUTODD_BOTH void autodd_note(int site, long long value, int type) {
#ifdef __CUDA_ARCH__
    unsigned long long code = 2ULL * value + 1, first = *(volatile unsigned long long *)&autodd_first[site];
    if (first == code || first == 2 || !autodd_device_slots)
        return;
    first = atomicCAS(&autodd_first[site], 0, code);
    volatile autodd_slot *slot = autodd_device_slots + site;
    if (first && first != code) {
        autodd_first[site] = 2;
        slot->varies = 1;
    }
    if (first)
        return;
#else
    autodd_slot *slot = autodd_slots + site;
#endif
    if (slot->type && slot->value != value)
        slot->varies = 1;
    slot->value = value;
    slot->type = type;
}

// The types are numbered as in values.c.
#define AUTODD_SEE(T, type)                                                                                  \
    static AUTODD_BOTH void autodd_see(int site, T value) {                                                  \
        autodd_note(site, (long long)value, type);                                                           \
    }
AUTODD_SEE(bool, 1)
AUTODD_SEE(int, 2)
AUTODD_SEE(unsigned, 3)
AUTODD_SEE(long, 4)
AUTODD_SEE(long long, 4)
AUTODD_SEE(unsigned long, 5)
AUTODD_SEE(unsigned long long, 5)
static AUTODD_BOTH void autodd_see(int site, float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    autodd_note(site, bits, 6);
}
static AUTODD_BOTH void autodd_see(int, double) {}
template <class T> static AUTODD_BOTH void autodd_see(int, const T &) {}

template <class T> static AUTODD_BOTH T autodd_pass(int site, T value) {
    autodd_see(site, value);
    return value;
}

static AUTODD_BOTH bool autodd_if(int site, bool condition) {
    autodd_note(site, condition, 1);
    return condition;
}

template <class T> static AUTODD_BOTH bool autodd_round(int site, const T &counter, bool goes_on) {
    if (goes_on)
        autodd_see(site, counter);
    return goes_on;
}

static void autodd_save() {
    FILE *file = fopen(AUTODD_PATH, "wb");
    if (file) {
        fwrite(autodd_slots, sizeof *autodd_slots, AUTODD_SITES, file);
        fclose(file);
    }
}

static void autodd_start() {
#ifdef __CUDACC__
    autodd_slot *shared;
    if (cudaHostAlloc((void **)&shared, sizeof autodd_own_slots, cudaHostAllocMapped) == cudaSuccess) {
        for (int i = 0; i < AUTODD_SITES; i++)
            shared[i] = autodd_own_slots[i];
        autodd_slots = shared;
        cudaMemcpyToSymbol(autodd_device_slots, &shared, sizeof shared);
    }
#endif
    atexit(autodd_save);
}
