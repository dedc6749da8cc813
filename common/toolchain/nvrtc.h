// NVRTC, opened at run time so that nothing needs it to build or to start. Safe to call from any thread.
//
// $KERF_NVRTC names the library outright. Otherwise it is looked for in the toolkits that cuda.h lists, then
// on the loader's path.
#pragma once

#include "common/base/embedded.h"
#include "common/base/strbuf.h"

struct nvrtc_library {
    const char *path;
    int major, minor;
};

// Loads the library on first use and keeps it. When it is missing, the error says how to get it.
const struct nvrtc_library *nvrtc_open(struct error *error);

// Whether the library can compile for a compute capability, written as 90 for sm_90.
bool nvrtc_supports_arch(int capability);

struct nvrtc_request {
    const char *source;
    const char *name;                    // in messages and line tables; NULL means "kernel.cu"
    const char *const *options;          // ends with NULL; may be NULL
    const struct embedded_file *headers; // what #include finds first; ends with a NULL name; may be NULL
    bool want_cubin;                     // stays empty unless the options name a real (sm_) architecture
    bool want_ptx;
};

// The values of nvrtcResult that callers tell apart.
enum { NVRTC_CODE_SUCCESS = 0, NVRTC_CODE_COMPILATION = 6 };
enum { NVRTC_CODE_UNAVAILABLE = -1 }; // ours: the library did not load

struct nvrtc_result {
    int code;
    const char *code_name; // such as "NVRTC_ERROR_COMPILATION"; never NULL
    struct strbuf log, cubin, ptx;
};

// Returns whether the source compiled; the error then holds the start of the log.
// Either way `result` is overwritten and must be released.
bool nvrtc_compile(const struct nvrtc_request *request, struct nvrtc_result *result, struct error *error);
void nvrtc_result_release(struct nvrtc_result *result);
