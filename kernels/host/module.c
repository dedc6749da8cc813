#include "kernels/host/module.h"

#include <pthread.h>

#include "common/base/alloc.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvrtc.h"
#include "kernels/host/jit.h"

// Values of CUfunction_attribute and CUlaunchAttributeID.
enum { MAX_DYNAMIC_SHARED_BYTES = 8 };
enum { LAUNCH_CLUSTER_DIMENSION = 4, LAUNCH_PROGRAMMATIC_SERIALIZATION = 6 };

struct entry {
    struct entry *next;
    struct kernel_spec spec;
    pthread_mutex_t lock;
    bool loaded;
    struct module module;
};

static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;

static struct entry *find_or_add(const struct kernel_spec *spec) {
    pthread_mutex_lock(&entries_lock);
    struct entry *entry = entries;
    while (entry && !spec_same_kernel(&entry->spec, spec))
        entry = entry->next;
    if (!entry) {
        struct strbuf name = {0};
        spec_add_name(spec, &name);
        entry = xmalloc(sizeof *entry);
        *entry = (struct entry){.next = entries, .spec = *spec, .module.name = strbuf_detach(&name)};
        pthread_mutex_init(&entry->lock, NULL);
        entries = entry;
    }
    pthread_mutex_unlock(&entries_lock);
    return entry;
}

static bool load(struct entry *entry, const char *code, struct error *error) {
    struct module *module = &entry->module;
    cu_library library;
    if (!driver_check(driver.cuLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0),
                      "loading a kernel", error) ||
        !driver_check(driver.cuLibraryGetKernel(&module->main, library, module->name), module->name, error))
        return false;
    const struct kernel_family *family = family_of(entry->spec.kernel);
    for (int i = 0; i < MAX_HELPER_KERNELS && family->helpers[i]; i++) {
        if (family->has_helper && !family->has_helper(&entry->spec, i))
            continue;
        int result = driver.cuLibraryGetKernel(&module->helpers[i], library, family->helpers[i]);
        if (!driver_check(result, family->helpers[i], error))
            return false;
    }
    return true;
}

// The driver loads code lazily, which would make the first run allocate and synchronise.
static bool make_resident(cu_kernel kernel, struct error *error) {
    void *function;
    return !kernel || driver_check(driver.cuKernelGetFunction(&function, kernel), "loading a kernel", error);
}

static bool ready_on(const struct entry *entry, const struct gpu *gpu, struct error *error) {
    for (int i = 0; i < MAX_HELPER_KERNELS; i++)
        if (!make_resident(entry->module.helpers[i], error))
            return false;
    int result = driver.cuKernelSetAttribute(MAX_DYNAMIC_SHARED_BYTES, entry->spec.shared_bytes,
                                             entry->module.main, gpu->ordinal);
    return driver_check(result, "reserving shared memory", error) && make_resident(entry->module.main, error);
}

kerf_status module_get(const struct kernel_spec *spec, const struct gpu *gpu, const struct module **module,
                       struct error *error) {
    struct entry *entry = find_or_add(spec);
    kerf_status status = KERF_OK;
    pthread_mutex_lock(&entry->lock);
    if (!entry->loaded) {
        struct cubin cubin = {0};
        enum jit_origin origin;
        bool loadable = nvrtc_choose((struct nvrtc_need){spec->arch, cuda_driver_version(NULL)}, error);
        status = loadable ? jit_compile(spec, &cubin, &origin, error) : KERF_UNAVAILABLE;
        entry->loaded = status == KERF_OK && load(entry, cubin.code.data, error);
        cubin_release(&cubin);
    }
    if (status == KERF_OK && !(entry->loaded && ready_on(entry, gpu, error)))
        status = KERF_CUDA_ERROR;
    pthread_mutex_unlock(&entry->lock);
    *module = &entry->module;
    return status;
}

bool module_launch(const struct launch *launch, const void *const *arguments, struct error *error) {
    struct cu_launch_attribute attributes[2];
    struct cu_launch_config config = {
        .grid = {launch->grid[0], launch->grid[1] ? launch->grid[1] : 1,
                 launch->grid[2] ? launch->grid[2] : 1},
        .block = {(unsigned)launch->threads, 1, 1},
        .shared_bytes = (unsigned)launch->shared_bytes,
        .stream = launch->stream,
        .attributes = attributes,
    };
    if (launch->cluster > 1)
        attributes[config.attribute_count++] = (struct cu_launch_attribute){
            LAUNCH_CLUSTER_DIMENSION, {.words = {(unsigned)launch->cluster, 1, 1}}};
    if (launch->overlap_previous)
        attributes[config.attribute_count++] =
            (struct cu_launch_attribute){LAUNCH_PROGRAMMATIC_SERIALIZATION, {.words = {1}}};
    return driver_check(driver.cuLaunchKernelEx(&config, launch->kernel, (void **)arguments, NULL),
                        "launching a kernel", error);
}
