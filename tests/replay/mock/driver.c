#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/toolchain/cubin_file.h"
#include "tests/replay/mock/mock.h"

enum { MOST_HANDLES = 8 };

int mock_fault;

int cuInit(unsigned flags) {
    static bool started;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (path && !started) {
        started = true;
        void *address = dlsym(dlopen(path, RTLD_NOW), "InitializeInjection");
        int (*initialize)(void);
        memcpy(&initialize, &address, sizeof address);
        initialize();
    }
    return (int)flags;
}

int cuGetErrorString(int result, const char **text) {
    *text = result == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "invalid argument";
    return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
    strncpy(name, "a mock", size);
    return device;
}

int cuDeviceGetAttribute(int *value, int which, int device) {
    enum { MAJOR = 75 };
    *value = which == MAJOR ? 9 : 0;
    return device;
}

int cuMemGetAddressRange_v2(void) {
    return NOT_FOUND;
}

// NVRTC asks for these.
int cuGetExportTable(void) {
    return NOT_FOUND;
}

int cuDriverGetVersion(int *version) {
    *version = 13000;
    return 0;
}

int cuCtxSynchronize(void) {
    return mock_fault;
}

int cuStreamSynchronize(cu_stream stream) {
    (void)stream;
    return mock_fault;
}

int cuEventElapsedTime(float *milliseconds, cu_event start, cu_event end) {
    (void)start, (void)end;
    *milliseconds = 0.002f;
    return 0;
}

static int load_module(cu_module *out, const char *image) {
    static struct CUmod_st modules[MOST_HANDLES];
    static size_t count;
    struct cubin_file file;
    if (!cubin_open(&file, image, sizeof(Elf64_Ehdr)))
        return INVALID_VALUE;
    file.size = file.header.e_phoff + (size_t)file.header.e_phnum * file.header.e_phentsize;
    *out = &modules[count++ % MOST_HANDLES];
    free((char *)(*out)->cubin);
    strbuf_release(&(*out)->ptx);
    **out = (struct CUmod_st){.cubin = xmemdup(image, file.size), .size = file.size};
    cubin_add_ptx(&file, &(*out)->ptx);
    mock_report_module(*out);
    return 0;
}

int cuModuleLoadData(cu_module *module, const void *image) {
    const void *arguments[] = {module, image};
    REPORTED(arguments, load_module(module, image));
}

int cuModuleGetFunction(cu_kernel *function, cu_module module, const char *name) {
    static struct CUkern_st functions[MOST_HANDLES];
    static size_t count;
    *function = &functions[count++ % MOST_HANDLES];
    **function = (struct CUkern_st){mock_find_kernel(name), module};
    return (*function)->kernel ? 0 : NOT_FOUND;
}

int cuFuncGetModule(cu_module *module, cu_kernel function) {
    *module = function->module;
    return 0;
}

int cuFuncGetName(const char **name, cu_kernel function) {
    *name = function->kernel->name;
    return 0;
}

int cuFuncGetParamInfo(cu_kernel function, size_t index, size_t *offset, size_t *size) {
    FILE *log = index < function->kernel->count ? NULL : mock_open_log();
    if (log) {
        fputs("========= Program hit an error on CUDA API call to cuFuncGetParamInfo.\n", log);
        fclose(log);
    }
    if (index >= function->kernel->count)
        return INVALID_VALUE;
    *offset = function->kernel->parameters[index].offset;
    *size = function->kernel->parameters[index].size;
    return 0;
}

size_t mock_pack(cu_kernel function, void **parameters, void **extra, char *out) {
    size_t offset = 0, size = 0;
    for (size_t i = 0; i < function->kernel->count && !cuFuncGetParamInfo(function, i, &offset, &size); i++)
        memcpy(out + offset, parameters ? parameters[i] : (char *)extra[1] + offset, size);
    return offset + size;
}

int mock_launch(cu_kernel function, const unsigned *grid, void **parameters, void **extra) {
    char arguments[64];
    int before = mock_fault;
    if (mock_capture(function, grid, parameters))
        return 0;
    if (getenv("MOCK_DIES"))
        raise(SIGKILL);
    mock_pack(function, parameters, extra, arguments);
    for (unsigned block = 0; !mock_fault && block < grid[0]; block++)
        if (!function->kernel->run_block(function->module, arguments, block))
            mock_fault = ILLEGAL_ADDRESS;
    if (getenv("NV_SANITIZER_MOCK_KEEPS_CONTEXT"))
        mock_fault = 0;
    return before;
}

int cuLaunchKernelEx(const struct cu_launch_config *config, cu_kernel function, void **parameters,
                     void **extra) {
    const void *arguments[] = {config, function, parameters, extra};
    REPORTED(arguments, mock_launch(function, config->grid, parameters, extra));
}
