// Takes the place of common/toolchain/driver.c and kernels/host/jit.c.
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/toolchain/driver.h"
#include "kernels/host/jit.h"
#include "tests/kernels/emulator/emulator.h"

enum { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700, LARGEST_ALLOCATION = 1 << 30 };

struct CUevent_st {
    double time;
};

struct CUgraphExec_st {
    struct ref_input call;
};

struct driver driver;
static bool context_lost;
static struct CUgraphExec_st *capture;

void emulator_lose_context(void) {
    context_lost = true;
}

void emulator_submit(const struct ref_input *call) {
    if (capture)
        capture->call = *call;
    else
        emulator_execute(call);
}

static int succeed(void) {
    return 0;
}

static int count_devices(int *count) {
    *count = 1;
    return 0;
}

static int current_device(int *ordinal) {
    *ordinal = 0;
    return 0;
}

static int name_device(char *name, int size, int ordinal) {
    (void)ordinal;
    strncpy(name, "an emulator", size);
    return 0;
}

// Those of an H100, by CUdevice_attribute.
static int get_attribute(int *value, int which, int ordinal) {
    static const int values[128] = {
        [16] = 132, [38] = 50 << 20, [75] = 9, [81] = 228 << 10, [97] = 227 << 10};
    (void)ordinal;
    *value = values[which];
    return 0;
}

static int synchronize(void) {
    return context_lost ? ILLEGAL_ADDRESS : 0;
}

static int allocate(void **memory, size_t bytes) {
    return bytes > LARGEST_ALLOCATION || posix_memalign(memory, 256, bytes) ? OUT_OF_MEMORY : 0;
}

static int release(void *memory) {
    free(memory);
    return 0;
}

static int copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return 0;
}

static int copy_on_stream(void *to, const void *from, size_t bytes, cu_stream stream) {
    (void)stream;
    return copy(to, from, bytes);
}

// Only the flush of L2 fills with zeros, and there is no L2.
static int fill(void *to, unsigned char value, size_t bytes, cu_stream stream) {
    (void)stream;
    if (value)
        memset(to, value, bytes);
    return 0;
}

static int create_event(cu_event *event, unsigned flags) {
    (void)flags;
    *event = xcalloc(1, sizeof **event);
    return 0;
}

static int record_event(cu_event event, cu_stream stream) {
    (void)stream;
    event->time = clock_seconds();
    return 0;
}

static int elapsed_time(float *milliseconds, cu_event start, cu_event end) {
    *milliseconds = (float)(1e3 * (end->time - start->time));
    return 0;
}

static int destroy_event(cu_event event) {
    return release(event);
}

static int begin_capture(cu_stream stream, int mode) {
    (void)stream, (void)mode;
    capture = xcalloc(1, sizeof *capture);
    return 0;
}

static int instantiate(cu_graph_exec *executable, cu_graph graph, unsigned long long flags) {
    (void)graph, (void)flags;
    *executable = capture;
    capture = NULL;
    return 0;
}

static int launch_graph(cu_graph_exec graph, cu_stream stream) {
    (void)stream;
    emulator_execute(&graph->call);
    return 0;
}

static int destroy_graph(cu_graph_exec graph) {
    return release(graph);
}

__attribute__((constructor)) static void fill_in_driver(void) {
#define IGNORE(name, suffix, parameters) driver.name = (__typeof__(driver.name))(void (*)(void))succeed;
    DRIVER_FUNCTIONS(IGNORE)
#undef IGNORE
    driver.cuDeviceGetCount = count_devices;
    driver.cuCtxGetDevice = current_device;
    driver.cuDeviceGetName = name_device;
    driver.cuDeviceGetAttribute = get_attribute;
    driver.cuCtxSynchronize = synchronize;
    driver.cuMemAlloc = allocate;
    driver.cuMemFree = release;
    driver.cuMemcpyHtoD = driver.cuMemcpyDtoH = copy;
    driver.cuMemcpyDtoDAsync = copy_on_stream;
    driver.cuMemsetD8Async = fill;
    driver.cuEventCreate = create_event;
    driver.cuEventRecord = record_event;
    driver.cuEventElapsedTime = elapsed_time;
    driver.cuEventDestroy = destroy_event;
    driver.cuStreamBeginCapture = begin_capture;
    driver.cuGraphInstantiateWithFlags = instantiate;
    driver.cuGraphLaunch = launch_graph;
    driver.cuGraphExecDestroy = destroy_graph;
}

bool driver_open(struct error *error) {
    (void)error;
    return true;
}

bool driver_check(int result, const char *action, struct error *error) {
    return !result || error_set(error, "%s: CUDA error %d", action, result);
}

kerf_status jit_compile(const struct kernel_spec *spec, struct cubin *cubin, enum jit_origin *origin,
                        struct error *error) {
    (void)spec, (void)cubin, (void)error;
    *origin = JIT_FROM_CACHE;
    return KERF_OK;
}

struct kernel_resources jit_resources(const struct kernel_spec *spec, const struct cubin *cubin) {
    (void)spec, (void)cubin;
    return (struct kernel_resources){0};
}
