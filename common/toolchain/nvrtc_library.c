// Which of the machine's NVRTC libraries to use.
#include "common/toolchain/nvrtc_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/base/vec.h"
#include "common/toolchain/cuda.h"

enum { OLDEST = 1201 };

static const struct {
    const char *name;
    size_t slot;
} symbols[] = {
    {"nvrtcVersion", offsetof(struct nvrtc_api, version)},
    {"nvrtcGetErrorString", offsetof(struct nvrtc_api, code_name)},
    {"nvrtcGetNumSupportedArchs", offsetof(struct nvrtc_api, arch_count)},
    {"nvrtcGetSupportedArchs", offsetof(struct nvrtc_api, archs)},
    {"nvrtcCreateProgram", offsetof(struct nvrtc_api, create)},
    {"nvrtcDestroyProgram", offsetof(struct nvrtc_api, destroy)},
    {"nvrtcCompileProgram", offsetof(struct nvrtc_api, compile)},
    {"nvrtcGetProgramLogSize", offsetof(struct nvrtc_api, log_size)},
    {"nvrtcGetProgramLog", offsetof(struct nvrtc_api, log)},
    {"nvrtcGetCUBINSize", offsetof(struct nvrtc_api, cubin_size)},
    {"nvrtcGetCUBIN", offsetof(struct nvrtc_api, cubin)},
    {"nvrtcGetPTXSize", offsetof(struct nvrtc_api, ptx_size)},
    {"nvrtcGetPTX", offsetof(struct nvrtc_api, ptx)},
};

static const char *const library_names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};

struct wish {
    struct nvrtc_need need;
    int oldest;
};

struct choice {
    struct wish wish;
    struct nvrtc_library library;
    struct nvrtc_api api;
    struct choice *next;
};

static pthread_mutex_t choices_lock = PTHREAD_MUTEX_INITIALIZER;
static struct choice *choices;

static const char *pinned_library(void) {
    const char *named = getenv("KERF_NVRTC");
    return named && *named ? named : NULL;
}

static void list_candidates(struct strlist *paths) {
    if (pinned_library()) {
        strlist_add(paths, pinned_library());
        return;
    }
    struct strlist folders = {0};
    cuda_library_dirs(&folders);
    strlist_add(&folders, ""); // the loader's own path
    cuda_python_library_dirs(&folders);
    for (size_t i = 0; i < folders.len; i++)
        for (size_t j = 0; j < COUNT_OF(library_names); j++)
            strlist_add_owned(paths, path_join(folders.items[i], library_names[j]));
    strlist_release(&folders);
}

static bool bind(void *handle, struct choice *choice) {
    void *symbol = NULL;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (!(symbol = dlsym(handle, symbols[i].name)))
            return false;
        memcpy((char *)&choice->api + symbols[i].slot, &symbol, sizeof symbol);
    }
    Dl_info info;
    choice->library = (struct nvrtc_library){.path = dladdr(symbol, &info) ? info.dli_fname : "libnvrtc.so",
                                             .api = &choice->api};
    return choice->api.version(&choice->library.major, &choice->library.minor) == NVRTC_CODE_SUCCESS;
}

static bool supports_arch(const struct nvrtc_api *api, int arch) {
    int count = 0;
    if (api->arch_count(&count) != NVRTC_CODE_SUCCESS || count <= 0)
        return false;
    int *archs = xcalloc((size_t)count, sizeof *archs);
    api->archs(archs);
    bool found = false;
    for (int i = 0; i < count; i++)
        found |= archs[i] == arch;
    free(archs);
    return found;
}

// Why the library does not serve, or NULL. By NVIDIA's rules of compatibility, a driver loads the cubins of
// every toolkit of its own major version or an earlier one. (Not so their PTX, which is why Kerf asks for
// cubins.)
static const char *objection_to(const struct choice *choice) {
    const struct nvrtc_library *library = &choice->library;
    struct nvrtc_need need = choice->wish.need;
    if (library->major * 100 + library->minor < choice->wish.oldest)
        return "is too old";
    if (need.driver && library->major > need.driver / 1000)
        return "is too new for the driver";
    return need.arch && !supports_arch(&choice->api, need.arch) ? "does not know the GPU" : NULL;
}

// NVRTC asks the loader for its builtins by bare name, which fails in a folder that the loader does not
// search unless they are loaded already.
static void preload_builtins(const struct nvrtc_library *library) {
    char *folder = path_dirname(library->path);
    char *path = xformat("%s/libnvrtc-builtins.so.%d.%d", folder, library->major, library->minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    free(folder);
}

// Adds a sentence to `refusals` for a library that is there and does not serve.
static bool try_library(const char *path, struct choice *choice, struct strlist *refusals) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        if (pinned_library())
            strlist_add(refusals, dlerror());
        return false;
    }
    bool is_bound = bind(handle, choice);
    const struct nvrtc_library *library = &choice->library;
    const char *objection = is_bound ? objection_to(choice) : NULL;
    if (is_bound && !objection) {
        preload_builtins(library);
        return true;
    }
    char *folder = path_dirname(is_bound ? library->path : path);
    char *refusal = is_bound
                        ? xformat("NVRTC %d.%d in %s %s", library->major, library->minor, folder, objection)
                        : xformat("%s is too old, or is not NVRTC", path);
    if (!strlist_contains(refusals, refusal))
        strlist_add(refusals, refusal);
    free(refusal);
    free(folder);
    dlclose(handle); // or it would answer for every later library of its name
    return false;
}

// The first release of CUDA that knows an architecture, of those from 12.1 on.
static const char *first_release_for(int arch) {
    return arch == 88 || arch == 110    ? "13.0"
           : arch == 103 || arch == 121 ? "12.9"
           : arch >= 100                ? "12.8"
                                        : "12.1";
}

static void explain(struct nvrtc_need need, const struct strlist *refusals, struct error *error) {
    struct strbuf text = {0};
    strbuf_add_str(&text, pinned_library() ? "cannot use the NVRTC that KERF_NVRTC names"
                                           : "cannot find NVRTC (libnvrtc.so)");
    if (need.arch)
        strbuf_addf(&text, " for sm_%d", need.arch);
    if (need.driver)
        strbuf_addf(&text, " on a driver for CUDA %d.%d", need.driver / 1000, need.driver % 1000 / 10);
    for (size_t i = 0; i < refusals->len; i++)
        strbuf_addf(&text, "%s%s%s", i ? "; " : " (", refusals->items[i], i + 1 == refusals->len ? ")" : "");
    const char *first = first_release_for(need.arch);
    if (need.driver / 1000 == 12 && str_starts_with(first, "12"))
        error_set(error,
                  "%s: install a CUDA Toolkit from %s to 12.9 and set CUDA_HOME, or `pip install "
                  "nvidia-cuda-nvrtc-cu12`, or a driver for CUDA 13 (580 or later)",
                  text.data, first);
    else
        error_set(error,
                  "%s: install the CUDA Toolkit %s or later and set CUDA_HOME, or `pip install "
                  "nvidia-cuda-nvrtc`%s",
                  text.data, first,
                  need.driver / 1000 == 12 ? ", and a driver for CUDA 13 (580 or later)" : "");
    strbuf_release(&text);
}

static struct choice *make_choice(struct wish wish, struct error *error) {
    struct choice *choice = xcalloc(1, sizeof *choice);
    struct strlist paths = {0}, refusals = {0};
    choice->wish = wish;
    list_candidates(&paths);
    bool found = false;
    for (size_t i = 0; !found && i < paths.len; i++)
        found = try_library(paths.items[i], choice, &refusals);
    if (found) {
        choice->next = choices;
        choices = choice;
    } else {
        explain(wish.need, &refusals, error);
        free(choice);
    }
    strlist_release(&paths);
    strlist_release(&refusals);
    return found ? choices : NULL;
}

static const struct nvrtc_library *grant(struct wish wish, struct error *error) {
    pthread_mutex_lock(&choices_lock);
    struct choice *choice = choices;
    while (choice && memcmp(&choice->wish, &wish, sizeof wish) != 0)
        choice = choice->next;
    if (!choice)
        choice = make_choice(wish, error);
    pthread_mutex_unlock(&choices_lock);
    return choice ? &choice->library : NULL;
}

const struct nvrtc_library *nvrtc_choose(struct nvrtc_need need, struct error *error) {
    return grant((struct wish){need, OLDEST}, error);
}

const struct nvrtc_library *nvrtc_open(struct error *error) {
    const struct nvrtc_library *library = nvrtc_choose((struct nvrtc_need){0}, NULL);
    return library ? library : grant((struct wish){0}, error);
}
