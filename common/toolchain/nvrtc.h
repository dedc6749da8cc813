// NVRTC, opened at run time so that nothing needs it to build or to start. Safe to call from any thread.
//
// $KERF_NVRTC names the library outright. Otherwise the first that serves is taken from the toolkits that
// cuda.h lists, the loader's path, and NVIDIA's Python packages, which PyTorch brings.
#pragma once

#include "common/base/embedded.h"
#include "common/base/strbuf.h"

struct nvrtc_library {
    const char *path;
    int major, minor;
    const struct nvrtc_api *api;
};

// What a library must be able to do, beyond being 12.1 or later. Zero asks for nothing.
struct nvrtc_need {
    int arch;   // to compile for this compute capability, written as 90 for sm_90
    int driver; // to make cubins that load on a driver of this version, written as 12040 for CUDA 12.4
};

// Loads the library for good. When none serves, the error says what to install.
const struct nvrtc_library *nvrtc_choose(struct nvrtc_need need, struct error *error);
// The usual one for a user's own code: the first that is 12.1 or later, or else an older one.
const struct nvrtc_library *nvrtc_open(struct error *error);

struct nvrtc_request {
    const struct nvrtc_library *library; // NULL means that of nvrtc_open()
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
