#include "kernels/host/gpu.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

// Values of CUdevice_attribute.
enum {
    SM_COUNT = 16,
    L2_BYTES = 38,
    CAPABILITY_MAJOR = 75,
    CAPABILITY_MINOR = 76,
    SHARED_PER_SM = 81,
    SHARED_PER_BLOCK = 97,
};

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    RESERVED_SHARED_BYTES = KIB, // what the driver takes from each block
};

static const struct {
    int arch, sm_count, sm_shared_kib, l2_mib;
} usual_cards[] = {
    {80, 108, 164, 40},   {86, 84, 100, 6},     {87, 16, 164, 4},    {89, 128, 100, 72}, {90, 132, 228, 50},
    {100, 148, 228, 126}, {103, 148, 228, 126}, {120, 170, 100, 96}, {121, 48, 100, 24},
};

static bool attribute(int *value, int which, int ordinal, struct error *error) {
    return driver_check(driver.cuDeviceGetAttribute(value, which, ordinal), "describing the GPU", error);
}

bool gpu_open(int ordinal, struct gpu *gpu, struct error *error) {
    int count, major, minor;
    if (!driver_open(error) || !driver_check(driver.cuDeviceGetCount(&count), "counting GPUs", error))
        return false;
    if (ordinal < 0 && driver.cuCtxGetDevice(&ordinal) != 0)
        ordinal = 0;
    if (ordinal >= count)
        return error_set(error, "device is %d, but there are %d GPUs", ordinal, count);
    *gpu = (struct gpu){.ordinal = ordinal};
    if (!attribute(&major, CAPABILITY_MAJOR, ordinal, error) ||
        !attribute(&minor, CAPABILITY_MINOR, ordinal, error))
        return false;
    gpu->arch = 10 * major + minor;
    // The context is never released: kernels stay loaded for the life of the process.
    return attribute(&gpu->sm_count, SM_COUNT, ordinal, error) &&
           attribute(&gpu->l2_bytes, L2_BYTES, ordinal, error) &&
           attribute(&gpu->block_shared_bytes, SHARED_PER_BLOCK, ordinal, error) &&
           attribute(&gpu->sm_shared_bytes, SHARED_PER_SM, ordinal, error) &&
           driver_check(driver.cuDevicePrimaryCtxRetain(&gpu->context, ordinal), "opening the GPU", error);
}

bool gpu_describe(const char *arch, struct gpu *gpu, struct error *error) {
    char *suffix;
    long number = strtol(str_starts_with(arch, "sm_") ? arch + 3 : arch, &suffix, 10);
    for (size_t i = 0; i < COUNT_OF(usual_cards) && (!*suffix || str_equal(suffix, "a")); i++) {
        if (usual_cards[i].arch != number)
            continue;
        *gpu = (struct gpu){
            .ordinal = -1,
            .arch = usual_cards[i].arch,
            .sm_count = usual_cards[i].sm_count,
            .block_shared_bytes = usual_cards[i].sm_shared_kib * KIB - RESERVED_SHARED_BYTES,
            .sm_shared_bytes = usual_cards[i].sm_shared_kib * KIB,
            .l2_bytes = usual_cards[i].l2_mib * MIB,
        };
        return true;
    }
    return error_set(error, "unknown architecture '%s'; use sm_80, 86, 87, 89, 90a, 100, 103, 120 or 121",
                     arch);
}

bool gpu_is_supported(const struct gpu *gpu, struct error *error) {
    return gpu->arch >= 80 ||
           error_set(error, "the GPU is sm_%d, and the kernels need sm_80 or later", gpu->arch);
}

int gpu_blocks_per_sm(const struct gpu *gpu, int shared_bytes) {
    return gpu->sm_shared_bytes / (shared_bytes + RESERVED_SHARED_BYTES);
}

bool gpu_enter(const struct gpu *gpu, bool *pushed, struct error *error) {
    int current;
    *pushed = false;
    if (driver.cuCtxGetDevice(&current) == 0 && current == gpu->ordinal)
        return true;
    *pushed = driver_check(driver.cuCtxPushCurrent(gpu->context), "selecting the GPU", error);
    return *pushed;
}

void gpu_leave(bool pushed) {
    cu_context context;
    if (pushed)
        driver.cuCtxPopCurrent(&context);
}
