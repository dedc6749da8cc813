#include "autodd/testers/local/gpus.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"

#define NO_GPU SIZE_MAX
#define SHARED_SLOWDOWN 2

struct gpu_request {
    uint64_t rank;
    int load;
};

static void list_gpus(struct strlist *names) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (const char *at = visible; at && *at && *at != '-';) {
        size_t len = strcspn(at, ",");
        strlist_add_owned(names, xmemdup(at, len));
        at += len + (at[len] == ',');
    }
    glob_t devices;
    if (visible || glob("/dev/nvidia[0-9]*", 0, NULL, &devices) != 0)
        return;
    for (size_t i = 0; i < devices.gl_pathc; i++)
        strlist_add_owned(names, xformat("%zu", i));
    globfree(&devices);
}

struct gpus *gpus_find(void) {
    struct gpus *gpus = xcalloc(1, sizeof *gpus);
    list_gpus(&gpus->names);
    gpus->load = xcalloc(gpus->names.len + 1, sizeof *gpus->load);
    pthread_mutex_init(&gpus->lock, NULL);
    pthread_cond_init(&gpus->freed, NULL);
    return gpus;
}

static int hold_contexts(void *unused) {
    (void)unused;
    enum { COMPUTE_MODE = 20, SHARED = 0 }; // in any other mode, a context would lock the tests out
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return 1;
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*get_device)(int *, int) = dlsym(driver, "cuDeviceGet");
    int (*get_attribute)(int *, int, int) = dlsym(driver, "cuDeviceGetAttribute");
    int (*retain_context)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    if (!init || !get_device || !get_attribute || !retain_context || init(0) != 0)
        return 1;
    void *context;
    for (int index = 0, device, mode; get_device(&device, index) == 0; index++)
        if (get_attribute(&mode, COMPUTE_MODE, device) == 0 && mode == SHARED)
            retain_context(&context, device);
    for (;;)
        pause();
}

void gpus_keep_warm(struct gpus *gpus) {
    if (gpus->names.len)
        gpus->keeper = process_start(&(struct process_spec){.function = hold_contexts}, NULL);
}

void gpus_free(struct gpus *gpus) {
    if (!gpus)
        return;
    process_free(gpus->keeper);
    pthread_cond_destroy(&gpus->freed);
    pthread_mutex_destroy(&gpus->lock);
    strlist_release(&gpus->names);
    vec_release(&gpus->waiting);
    free(gpus->load);
    free(gpus);
}

static size_t free_gpu_for(const struct gpus *gpus, const struct gpu_request *request) {
    for (size_t i = 0; i < gpus->waiting.len; i++)
        if (gpus->waiting.items[i]->rank < request->rank)
            return NO_GPU;
    size_t idlest = 0;
    for (size_t i = 1; i < gpus->names.len; i++)
        idlest = gpus->load[i] < gpus->load[idlest] ? i : idlest;
    return gpus->load[idlest] + request->load <= GATED_RUNS_PER_GPU ? idlest : NO_GPU;
}

// Whoever waits has a holder ahead of it, whose release wakes it to see whether it was cancelled.
static size_t acquire(struct gpus *gpus, struct gpu_request request, const struct worker *worker) {
    size_t gpu = NO_GPU;
    pthread_mutex_lock(&gpus->lock);
    vec_push(&gpus->waiting, &request);
    while (!worker_stopped(worker) && (gpu = free_gpu_for(gpus, &request)) == NO_GPU)
        pthread_cond_wait(&gpus->freed, &gpus->lock);
    if (gpu != NO_GPU)
        gpus->load[gpu] += request.load;
    size_t own = 0;
    while (gpus->waiting.items[own] != &request)
        own++;
    gpus->waiting.items[own] = vec_last(&gpus->waiting);
    gpus->waiting.len--;
    pthread_cond_broadcast(&gpus->freed);
    pthread_mutex_unlock(&gpus->lock);
    return gpu;
}

bool gpus_run(struct gpus *gpus, uint64_t rank, const struct gate *gate, struct worker *worker,
              struct launch launch, struct observation *observation) {
    if (!gpus->names.len)
        return worker_run(worker, &launch, observation);
    struct gpu_request request = {rank, gate ? 1 : GATED_RUNS_PER_GPU};
    worker->queued = true;
    size_t gpu = acquire(gpus, request, worker);
    worker->queued = false;
    if (gpu == NO_GPU) {
        observation->end = PROCESS_INTERRUPTED;
        return false;
    }
    struct strlist env = {0};
    if (launch.env)
        strlist_add_all(&env, launch.env);
    strlist_add_owned(&env, xformat("CUDA_VISIBLE_DEVICES=%s", gpus->names.items[gpu]));
    if (gate && gate->dir)
        strlist_add_owned(&env, xformat("AUTODD_GATE=%s/gpu%zu.lock", gate->dir, gpu));
    if (gate) {
        strlist_add_owned(&env,
                          xformat("AUTODD_TURN=%.0f", 1000 * gate->turn * (gate->dir ? 1 : SHARED_SLOWDOWN)));
        launch.limits.timeout += GATED_RUNS_PER_GPU * launch.limits.timeout; // the wait for its turn
    }
    launch.env = &env;
    bool ok = worker_run(worker, &launch, observation);
    strlist_release(&env);
    pthread_mutex_lock(&gpus->lock);
    gpus->load[gpu] -= request.load;
    pthread_cond_broadcast(&gpus->freed);
    pthread_mutex_unlock(&gpus->lock);
    return ok;
}
