// The CUDA driver API, opened at run time. Its few types are declared here, so no toolkit is needed to build.
//     if (!driver_open(error) || !driver_check(driver.cuMemAlloc(&memory, bytes), "cuMemAlloc", error)) ...
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

typedef struct CUctx_st *cu_context;
typedef struct CUstream_st *cu_stream;
typedef struct CUevent_st *cu_event;
typedef struct CUlib_st *cu_library;
typedef struct CUkern_st *cu_kernel;
typedef struct CUgraph_st *cu_graph;
typedef struct CUgraphExec_st *cu_graph_exec;

struct cu_launch_attribute {
    int id;
    union {
        unsigned words[16];
        uint64_t alignment;
    } value;
};

struct cu_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    cu_stream stream;
    struct cu_launch_attribute *attributes;
    unsigned attribute_count;
};

// F(name, suffix of the symbol, parameters). Each returns a CUresult, and a device address is a void *.
#define DRIVER_FUNCTIONS(F)                                                                                  \
    F(cuInit, "", (unsigned))                                                                                \
    F(cuGetErrorString, "", (int, const char **))                                                            \
    F(cuDeviceGetCount, "", (int *))                                                                         \
    F(cuDeviceGetName, "", (char *, int, int))                                                               \
    F(cuDeviceGetAttribute, "", (int *, int, int))                                                           \
    F(cuDevicePrimaryCtxRetain, "", (cu_context *, int))                                                     \
    F(cuCtxSetCurrent, "", (cu_context))                                                                     \
    F(cuCtxPushCurrent, "_v2", (cu_context))                                                                 \
    F(cuCtxPopCurrent, "_v2", (cu_context *))                                                                \
    F(cuCtxGetDevice, "", (int *))                                                                           \
    F(cuCtxSynchronize, "", (void))                                                                          \
    F(cuLibraryLoadData, "",                                                                                 \
      (cu_library *, const void *, void *, void *, unsigned, void *, void *, unsigned))                      \
    F(cuLibraryGetKernel, "", (cu_kernel *, cu_library, const char *))                                       \
    F(cuKernelGetFunction, "", (void **, cu_kernel))                                                         \
    F(cuKernelSetAttribute, "", (int, int, cu_kernel, int))                                                  \
    F(cuLaunchKernelEx, "", (const struct cu_launch_config *, cu_kernel, void **, void **))                  \
    F(cuTensorMapEncodeTiled, "",                                                                            \
      (void *, int, unsigned, void *, const uint64_t *, const uint64_t *, const unsigned *,                  \
       const unsigned *, int, int, int, int))                                                                \
    F(cuMemAlloc, "_v2", (void **, size_t))                                                                  \
    F(cuMemFree, "_v2", (void *))                                                                            \
    F(cuMemcpyHtoD, "_v2", (void *, const void *, size_t))                                                   \
    F(cuMemcpyDtoH, "_v2", (void *, const void *, size_t))                                                   \
    F(cuMemcpyDtoDAsync, "_v2", (void *, const void *, size_t, cu_stream))                                   \
    F(cuMemsetD8Async, "", (void *, unsigned char, size_t, cu_stream))                                       \
    F(cuMemsetD32Async, "", (void *, unsigned, size_t, cu_stream))                                           \
    F(cuStreamCreate, "", (cu_stream *, unsigned))                                                           \
    F(cuStreamIsCapturing, "", (cu_stream, int *))                                                           \
    F(cuStreamSynchronize, "", (cu_stream))                                                                  \
    F(cuStreamBeginCapture, "_v2", (cu_stream, int))                                                         \
    F(cuStreamEndCapture, "", (cu_stream, cu_graph *))                                                       \
    F(cuGraphInstantiateWithFlags, "", (cu_graph_exec *, cu_graph, unsigned long long))                      \
    F(cuGraphLaunch, "", (cu_graph_exec, cu_stream))                                                         \
    F(cuGraphExecDestroy, "", (cu_graph_exec))                                                               \
    F(cuGraphDestroy, "", (cu_graph))                                                                        \
    F(cuEventCreate, "", (cu_event *, unsigned))                                                             \
    F(cuEventDestroy, "_v2", (cu_event))                                                                     \
    F(cuEventRecord, "", (cu_event, cu_stream))                                                              \
    F(cuEventElapsedTime, "", (float *, cu_event, cu_event))

struct driver {
#define DECLARE(name, suffix, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
};

// Valid once driver_open() has succeeded.
extern struct driver driver;

// Loads and initialises the driver on first use. Fails when there is no driver or no GPU.
bool driver_open(struct error *error);
// Turns a CUresult into an error that names what was being done.
bool driver_check(int result, const char *action, struct error *error);
