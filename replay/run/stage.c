#include "replay/run/stage.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "replay/run/launch_config.h"
#include "replay/run/pages.h"

// The driver grants an address that is asked for only when it is aligned like this.
#define RESERVATION_UNIT (UINT64_C(32) << 20)

enum { LEAST_GAP = 4096 };

static bool is_allocation(const struct stage *stage, size_t index) {
    return !stage->bundle->buffers.items[index].symbol;
}

static uint64_t end_of(const struct stage *stage, size_t index) {
    return stage->recorded.items[index].address + stage->recorded.items[index].size;
}

// A page stays unmapped on either side, so that an overrun meets no stranger.
static struct extent reservation_of(const struct stage *stage, size_t index) {
    uint64_t start = round_down(stage->recorded.items[index].address - DEVICE_PAGE, RESERVATION_UNIT);
    return (struct extent){start, round_up(end_of(stage, index) + DEVICE_PAGE, RESERVATION_UNIT) - start};
}

// Places the allocations from *index on whose reservations touch.
static bool place_neighbours(struct stage *stage, size_t *index, struct error *error) {
    struct extent range = reservation_of(stage, *index);
    size_t first = *index, last = first;
    for (size_t i = first + 1; i < stage->recorded.len; i++) {
        struct extent next = reservation_of(stage, i);
        if (!is_allocation(stage, i))
            continue;
        if (next.address > range.address + range.size)
            break;
        range.size = next.address + next.size - range.address;
        last = i;
    }
    uint64_t start, mapped = 0;
    if (driver.cuMemAddressReserve(&start, range.size, 0, range.address, 0) &&
        !driver_check(driver.cuMemAddressReserve(&start, range.size, 0, 0, 0), "reserving addresses", error))
        return false;
    for (size_t i = first; i <= last; i++) {
        if (!is_allocation(stage, i))
            continue;
        uint64_t address = stage->addresses[i] = stage->recorded.items[i].address - range.address + start;
        uint64_t from = round_down(address, DEVICE_PAGE);
        uint64_t to = round_up(address + stage->recorded.items[i].size, DEVICE_PAGE);
        from = from > mapped ? from : mapped;
        if (from < to && !pages_map(from, to - from, error))
            return false;
        mapped = to;
    }
    *index = last;
    return true;
}

static bool is_near_another(const struct stage *stage, size_t index) {
    uint64_t start = stage->addresses[index], end = start + stage->recorded.items[index].size;
    for (size_t i = 0; i < index; i++)
        if (stage->addresses[i] < end + LEAST_GAP &&
            start < stage->addresses[i] + stage->recorded.items[i].size + LEAST_GAP)
            return true;
    return false;
}

// A sanitizer misses an overrun that lands in the next allocation. So one that lies too close is held while
// the driver finds another place.
static bool allocate_apart(struct stage *stage, size_t index, struct error *error) {
    void *memory;
    if (!driver_check(driver.cuMemAlloc(&memory, stage->recorded.items[index].size),
                      "allocating device memory", error))
        return false;
    stage->addresses[index] = (uintptr_t)memory;
    if (is_near_another(stage, index) && allocate_apart(stage, index, NULL))
        driver.cuMemFree(memory);
    else
        vec_push(&stage->allocations, memory);
    return true;
}

static bool place_allocations(struct stage *stage, enum placement placement, struct error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < stage->recorded.len; i++) {
        if (is_allocation(stage, i) && placement == PLACE_AS_RECORDED)
            ok = place_neighbours(stage, &i, error);
        else if (is_allocation(stage, i))
            ok = allocate_apart(stage, i, error);
    }
    for (size_t i = 0; i < stage->recorded.len; i++)
        stage->relocated +=
            is_allocation(stage, i) && stage->addresses[i] != stage->recorded.items[i].address;
    return ok;
}

// Edited code may have dropped a global. It still gets memory, since there may be pointers to it.
static bool place_globals(struct stage *stage, struct error *error) {
    for (size_t i = 0; i < stage->recorded.len; i++) {
        const struct bundle_buffer *buffer = &stage->bundle->buffers.items[i];
        size_t size = buffer->size;
        if (buffer->symbol &&
            driver.cuModuleGetGlobal(&stage->addresses[i], &size, stage->modules.items[0], buffer->symbol) &&
            !allocate_apart(stage, i, error))
            return false;
        if (size < buffer->size)
            return error_set(error, "the global %s has %zu bytes, and had %" PRIu64, buffer->symbol, size,
                             buffer->size);
    }
    return true;
}

// On another kind of GPU, the driver may still compile the PTX.
static bool load_module(struct stage *stage, const struct bundle_module *module, struct error *error) {
    const struct blob forms[] = {module->cubin, module->ptx};
    cu_module loaded = NULL;
    error_set(error, "the bundle holds no code that the driver can load");
    for (size_t i = 0; !loaded && i < COUNT_OF(forms); i++) {
        char *image = forms[i].size ? xmemdup(forms[i].data, forms[i].size) : NULL;
        if (image && !driver_check(driver.cuModuleLoadData(&loaded, image), "loading the code", error))
            loaded = NULL;
        free(image);
    }
    vec_push(&stage->modules, loaded);
    if (!loaded && device_capability(0) != stage->bundle->capability)
        return error_prefix(error, "this GPU is sm_%u, and the bundle was recorded on sm_%u",
                            device_capability(0), stage->bundle->capability);
    return loaded;
}

static bool make_arguments(struct stage *stage, const struct bundle_launch *launch, struct error *error) {
    char *bytes = xmemdup(launch->arguments.size ? launch->arguments.data : "", launch->arguments.size);
    vec_push(&stage->arguments, bytes);
    pointers_relocate(&stage->recorded, stage->addresses, bytes, launch->arguments.size);
    for (size_t i = 0; i < launch->tensor_maps.len; i++) {
        struct bundle_tensor_map map = launch->tensor_maps.items[i];
        _Alignas(TENSOR_MAP_BYTES) char encoded[TENSOR_MAP_BYTES];
        pointers_relocate(&stage->recorded, stage->addresses, &map.address, sizeof map.address);
        if (!driver_check(driver.cuTensorMapEncodeTiled(encoded, map.type, map.rank, (void *)map.address,
                                                        map.sizes, map.strides, map.box, map.steps,
                                                        map.interleave, map.swizzle, map.promotion, map.fill),
                          "making a TMA descriptor", error))
            return false;
        memcpy(bytes + map.offset, encoded, sizeof encoded);
    }
    return true;
}

static bool prepare_launch(struct stage *stage, const struct bundle_launch *launch, struct error *error) {
    cu_kernel function;
    size_t stack_bytes = 0;
    if (driver.cuModuleGetFunction(&function, stage->modules.items[launch->module], launch->kernel))
        return error_set(error, "the code has no kernel %s", launch->kernel);
    vec_push(&stage->functions, function);
    // Where one of these matters and fails, the launch says so.
    driver.cuFuncSetAttribute(function, CU_FUNCTION_DYNAMIC_SHARED, (int)launch->shared_bytes);
    driver.cuFuncSetAttribute(function, CU_FUNCTION_CARVEOUT, (int)launch->carveout - 1);
    if (launch->cluster[0])
        driver.cuFuncSetAttribute(function, CU_FUNCTION_LARGE_CLUSTERS, 1);
    if (!driver.cuCtxGetLimit(&stack_bytes, CU_LIMIT_STACK) && stack_bytes < launch->stack_bytes)
        driver.cuCtxSetLimit(CU_LIMIT_STACK, launch->stack_bytes);
    return make_arguments(stage, launch, error);
}

bool stage_open_gpu(struct error *error) {
    cu_context context;
    return driver_open_for_replay(error) &&
           driver_check(driver.cuDevicePrimaryCtxRetain(&context, 0), "opening the GPU", error) &&
           driver_check(driver.cuCtxSetCurrent(context), "opening the GPU", error);
}

bool stage_open(struct stage *stage, const struct bundle *bundle, enum placement placement,
                struct error *error) {
    *stage = (struct stage){.bundle = bundle,
                            .recorded = extents_of_buffers(bundle),
                            .addresses = xcalloc(bundle->buffers.len + 1, sizeof *stage->addresses)};
    bool ok = stage_open_gpu(error) && place_allocations(stage, placement, error);
    for (size_t i = 0; ok && i < bundle->modules.len; i++)
        ok = load_module(stage, &bundle->modules.items[i], error);
    ok = ok && place_globals(stage, error);
    for (size_t i = 0; ok && i < bundle->launches.len; i++)
        ok = prepare_launch(stage, &bundle->launches.items[i], error);
    return ok && stage_reset(stage, true, error);
}

bool stage_clear(const struct stage *stage) {
    int result = driver.cuCtxSynchronize();
    for (size_t i = 0; !result && i < stage->allocations.len; i++)
        result = driver.cuMemFree(stage->allocations.items[i]);
    for (size_t i = 0; !result && i < stage->modules.len; i++)
        result = driver.cuModuleUnload(stage->modules.items[i]);
    return !result;
}

void stage_release(struct stage *stage) {
    vec_release(&stage->allocations);
    for (size_t i = 0; i < stage->arguments.len; i++)
        free(stage->arguments.items[i]);
    vec_release(&stage->arguments);
    vec_release(&stage->functions);
    vec_release(&stage->modules);
    vec_release(&stage->recorded);
    free(stage->addresses);
}

void stage_contents(const struct stage *stage, size_t buffer, bool after, uint64_t offset, void *out,
                    size_t size) {
    const struct bundle_buffer *recorded = &stage->bundle->buffers.items[buffer];
    if (after && recorded->after.size)
        memcpy(out, (const char *)recorded->after.data + offset, size);
    else
        bundle_buffer_read(recorded, offset, out, size);
    pointers_relocate(&stage->recorded, stage->addresses, out, size);
}

bool stage_reset(const struct stage *stage, bool all, struct error *error) {
    char *chunk = xmalloc(STAGE_CHUNK);
    int result = 0;
    for (size_t i = 0; i < stage->recorded.len; i++) {
        const struct bundle_buffer *buffer = &stage->bundle->buffers.items[i];
        for (uint64_t done = 0, size; !result && (all || buffer->after.size) && done < buffer->size;
             done += size) {
            size = buffer->size - done < STAGE_CHUNK ? buffer->size - done : STAGE_CHUNK;
            stage_contents(stage, i, false, done, chunk, size);
            result = driver.cuMemcpyHtoD((void *)(stage->addresses[i] + done), chunk, size);
        }
    }
    free(chunk);
    return driver_check(result ? result : driver.cuCtxSynchronize(), "copying to the GPU", error);
}

static int launch(const struct stage *stage, size_t index) {
    const struct bundle_launch *recorded = &stage->bundle->launches.items[index];
    struct cu_launch_attribute attributes[MOST_LAUNCH_ATTRIBUTES];
    struct cu_launch_config config = launch_config(recorded, attributes);
    size_t size = recorded->arguments.size;
    void *extra[] = {CU_EXTRA_BYTES, stage->arguments.items[index], CU_EXTRA_SIZE, &size, NULL};
    return driver.cuLaunchKernelEx(&config, stage->functions.items[index], NULL, size ? extra : NULL);
}

bool stage_run(const struct stage *stage, int *ending, float *milliseconds, struct error *error) {
    cu_event start = NULL, end = NULL;
    int refusal = 0;
    driver.cuEventCreate(&start, 0);
    driver.cuEventCreate(&end, 0);
    driver.cuEventRecord(start, NULL);
    for (size_t i = 0; !refusal && i < stage->functions.len; i++)
        refusal = launch(stage, i);
    driver.cuEventRecord(end, NULL);
    *ending = driver.cuCtxSynchronize();
    if (*ending)
        return true;
    driver.cuEventElapsedTime(milliseconds, start, end);
    driver.cuEventDestroy(start);
    driver.cuEventDestroy(end);
    return driver_check(refusal, "the launch", error);
}
