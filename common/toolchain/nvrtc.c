#include "common/toolchain/nvrtc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"

typedef struct nvrtc_program *program_handle;
typedef int size_getter(program_handle program, size_t *size);
typedef int bytes_getter(program_handle program, char *bytes);

static struct {
    int (*version)(int *major, int *minor);
    const char *(*code_name)(int code);
    int (*arch_count)(int *count);
    int (*archs)(int *archs);
    int (*create)(program_handle *program, const char *source, const char *name, int header_count,
                  const char *const *header_texts, const char *const *header_names);
    int (*destroy)(program_handle *program);
    int (*compile)(program_handle program, int option_count, const char *const *options);
    size_getter *log_size, *cubin_size, *ptx_size;
    bytes_getter *log, *cubin, *ptx;
} api;

static const struct {
    const char *name;
    void *slot;
} symbols[] = {
    {"nvrtcVersion", &api.version},
    {"nvrtcGetErrorString", &api.code_name},
    {"nvrtcGetNumSupportedArchs", &api.arch_count},
    {"nvrtcGetSupportedArchs", &api.archs},
    {"nvrtcCreateProgram", &api.create},
    {"nvrtcDestroyProgram", &api.destroy},
    {"nvrtcCompileProgram", &api.compile},
    {"nvrtcGetProgramLogSize", &api.log_size},
    {"nvrtcGetProgramLog", &api.log},
    {"nvrtcGetCUBINSize", &api.cubin_size},
    {"nvrtcGetCUBIN", &api.cubin},
    {"nvrtcGetPTXSize", &api.ptx_size},
    {"nvrtcGetPTX", &api.ptx},
};

static const char *const library_names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static struct nvrtc_library library; // loaded when it has a path
static struct error load_error;

static void *open_library(const char *path) {
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

// A NULL folder means the loader's own path.
static void *open_in_folder(const char *folder) {
    void *handle = NULL;
    for (size_t i = 0; !handle && i < COUNT_OF(library_names); i++) {
        char *path = folder ? path_join(folder, library_names[i]) : xstrdup(library_names[i]);
        handle = open_library(path);
        free(path);
    }
    return handle;
}

static void *open_in_toolkits(void) {
    struct strlist folders = {0};
    cuda_library_dirs(&folders);
    void *handle = NULL;
    for (size_t i = 0; !handle && i < folders.len; i++)
        handle = open_in_folder(folders.items[i]);
    strlist_release(&folders);
    return handle;
}

static void *find_library(struct error *error) {
    const char *named = getenv("KERF_NVRTC");
    if (named && *named) {
        void *handle = open_library(named);
        if (!handle)
            error_set(error, "cannot load NVRTC from KERF_NVRTC: %s", dlerror());
        return handle;
    }
    void *handle = open_in_toolkits();
    if (!handle)
        handle = open_in_folder(NULL);
    if (!handle)
        error_set(error, "cannot find NVRTC (libnvrtc.so): install the CUDA Toolkit 12.1 or later and set "
                         "CUDA_HOME, or `pip install nvidia-cuda-nvrtc` and set KERF_NVRTC to the library");
    return handle;
}

// NVRTC asks the loader for its builtins by bare name, which fails in a folder that the loader does not
// search unless they are loaded already.
static void preload_builtins(void) {
    char *folder = path_dirname(library.path);
    char *path = xformat("%s/libnvrtc-builtins.so.%d.%d", folder, library.major, library.minor);
    open_library(path);
    free(path);
    free(folder);
}

static void load(void) {
    void *handle = find_library(&load_error), *symbol = NULL;
    if (!handle)
        return;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        symbol = dlsym(handle, symbols[i].name);
        if (!symbol) {
            error_set(&load_error, "the library is not NVRTC 12.1 or later: %s", dlerror());
            return;
        }
        memcpy(symbols[i].slot, &symbol, sizeof symbol);
    }
    Dl_info info;
    library.path = dladdr(symbol, &info) ? info.dli_fname : "libnvrtc.so";
    api.version(&library.major, &library.minor);
    preload_builtins();
}

const struct nvrtc_library *nvrtc_open(struct error *error) {
    pthread_once(&load_once, load);
    if (library.path)
        return &library;
    error_set(error, "%s", load_error.message);
    return NULL;
}

bool nvrtc_supports_arch(int capability) {
    int count = 0;
    if (!nvrtc_open(NULL) || api.arch_count(&count) != NVRTC_CODE_SUCCESS || count <= 0)
        return false;
    int *archs = xcalloc((size_t)count, sizeof *archs);
    api.archs(archs);
    bool found = false;
    for (int i = 0; i < count; i++)
        found |= archs[i] == capability;
    free(archs);
    return found;
}

static int create_program(const struct nvrtc_request *request, const char *name, program_handle *program) {
    size_t count = 0;
    while (request->headers && request->headers[count].name)
        count++;
    const char **names = xcalloc(count + 1, sizeof *names), **texts = xcalloc(count + 1, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        names[i] = request->headers[i].name;
        texts[i] = request->headers[i].text;
    }
    int code = api.create(program, request->source, name, (int)count, texts, names);
    free(names);
    free(texts);
    return code;
}

static void fetch(program_handle program, size_getter *get_size, bytes_getter *get, struct strbuf *out) {
    size_t size = 0;
    if (get_size(program, &size) != NVRTC_CODE_SUCCESS || size == 0)
        return;
    strbuf_reserve(out, size);
    strbuf_set_len(out, get(program, out->data) == NVRTC_CODE_SUCCESS ? size : 0);
}

// The size that NVRTC gives for a text counts its NUL.
static void fetch_text(program_handle program, size_getter *get_size, bytes_getter *get, struct strbuf *out) {
    fetch(program, get_size, get, out);
    if (out->len)
        strbuf_set_len(out, strlen(out->data));
}

bool nvrtc_compile(const struct nvrtc_request *request, struct nvrtc_result *result, struct error *error) {
    *result = (struct nvrtc_result){.code = NVRTC_CODE_UNAVAILABLE, .code_name = "NVRTC is unavailable"};
    if (!nvrtc_open(error))
        return false;
    const char *name = request->name ? request->name : "kernel.cu";
    program_handle program = NULL;
    result->code = create_program(request, name, &program);
    if (result->code == NVRTC_CODE_SUCCESS) {
        int option_count = 0;
        while (request->options && request->options[option_count])
            option_count++;
        result->code = api.compile(program, option_count, request->options);
        fetch_text(program, api.log_size, api.log, &result->log);
        if (request->want_ptx)
            fetch_text(program, api.ptx_size, api.ptx, &result->ptx);
        if (request->want_cubin && result->code == NVRTC_CODE_SUCCESS)
            fetch(program, api.cubin_size, api.cubin, &result->cubin);
        api.destroy(&program);
    }
    result->code_name = api.code_name(result->code);
    if (result->code == NVRTC_CODE_SUCCESS)
        return true;
    return error_set(error, "NVRTC %d.%d cannot compile %s (%s)%s%s", library.major, library.minor, name,
                     result->code_name, result->log.len ? ":\n" : "", strbuf_text(&result->log));
}

void nvrtc_result_release(struct nvrtc_result *result) {
    strbuf_release(&result->log);
    strbuf_release(&result->cubin);
    strbuf_release(&result->ptx);
}
