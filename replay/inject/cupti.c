#include "replay/inject/cupti.h"

#include <link.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/library.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"

static const char *const library_names[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so"};

static void *library, *subscriber;
static int (*enable)(uint32_t enable, void *subscriber, int domain, uint32_t id);
static int (*name_of)(int domain, uint32_t id, const char **name);

// NVIDIA's Python packages lie side by side.
static int add_neighbours(struct dl_phdr_info *loaded, size_t size, void *dirs) {
    (void)size;
    const char *nvidia = strstr(loaded->dlpi_name, "/nvidia/");
    if (nvidia) {
        int len = (int)(nvidia - loaded->dlpi_name);
        strlist_add_owned(dirs, path_dirname(loaded->dlpi_name));
        strlist_add_owned(dirs, xformat("%.*s/nvidia/cuda_cupti/lib", len, loaded->dlpi_name));
    }
    return 0;
}

static void open_in(const char *dir, int flags) {
    for (size_t i = 0; !library && i < COUNT_OF(library_names); i++) {
        char *path = dir ? path_join(dir, library_names[i]) : xstrdup(library_names[i]);
        library = dlopen(path, RTLD_NOW | flags);
        free(path);
    }
}

static bool open_library(struct error *error) {
    const char *named = getenv("KERF_CUPTI");
    if (named && *named)
        return (library = dlopen(named, RTLD_NOW)) ||
               error_set(error, "cannot load CUPTI from KERF_CUPTI: %s", dlerror());
    open_in(NULL, RTLD_NOLOAD); // two copies in one process would be rivals
    struct strlist dirs = {0};
    dl_iterate_phdr(add_neighbours, &dirs);
    cuda_library_dirs(&dirs);
    cuda_python_library_dirs(&dirs);
    for (size_t i = 0; i < dirs.len; i++)
        open_in(dirs.items[i], 0);
    strlist_release(&dirs);
    open_in(NULL, 0);
    return library || error_set(error, "cannot find CUPTI (libcupti.so): install the CUDA Toolkit, or `pip "
                                       "install nvidia-cuda-cupti`");
}

static bool find(const char *symbol, void *pointer, struct error *error) {
    return library_find(library, symbol, pointer) ||
           error_set(error, "the library is not CUPTI: it lacks %s", symbol);
}

bool cupti_subscribe(cupti_callback *callback, struct error *error) {
    int (*subscribe)(void **subscriber, cupti_callback *callback, void *unused);
    int (*describe)(int result, const char **text);
    if (!open_library(error) || !find("cuptiSubscribe", &subscribe, error) ||
        !find("cuptiGetResultString", &describe, error) || !find("cuptiEnableCallback", &enable, error) ||
        !find("cuptiGetCallbackName", &name_of, error))
        return false;
    int result = subscribe(&subscriber, callback, NULL);
    const char *text = "unknown error";
    describe(result, &text);
    return !result || error_set(error,
                                "CUPTI refuses to report launches (%s); it serves one profiler at a "
                                "time, and must suit the driver",
                                text);
}

void cupti_enable(int domain, uint32_t id) {
    enable(1, subscriber, domain, id);
}

const char *cupti_function_name(uint32_t id) {
    const char *name = NULL;
    return name_of(CUPTI_DRIVER, id, &name) ? NULL : name;
}
