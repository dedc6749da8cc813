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
typedef struct CUgraphNode_st *cu_graph_node;
typedef struct CUmod_st *cu_module;

// Values of CUlaunchAttributeID.
enum { CU_LAUNCH_COOPERATIVE = 2, CU_LAUNCH_CLUSTER = 4, CU_LAUNCH_OVERLAPS = 6, CU_LAUNCH_CARVEOUT = 14 };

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

// What only recording and replaying a launch need. A CUfunction is a cu_kernel here too.
#define DRIVER_REPLAY_FUNCTIONS(F)                                                                           \
    F(cuCtxGetLimit, "", (size_t *, int))                                                                    \
    F(cuCtxSetLimit, "", (int, size_t))                                                                      \
    F(cuModuleLoadData, "", (cu_module *, const void *))                                                     \
    F(cuModuleUnload, "", (cu_module))                                                                       \
    F(cuModuleGetFunction, "", (cu_kernel *, cu_module, const char *))                                       \
    F(cuModuleGetGlobal, "_v2", (uint64_t *, size_t *, cu_module, const char *))                             \
    F(cuKernelGetLibrary, "", (cu_library *, cu_kernel))                                                     \
    F(cuFuncGetModule, "", (cu_module *, cu_kernel))                                                         \
    F(cuFuncGetName, "", (const char **, cu_kernel))                                                         \
    F(cuFuncGetParamInfo, "", (cu_kernel, size_t, size_t *, size_t *))                                       \
    F(cuFuncGetAttribute, "", (int *, int, cu_kernel))                                                       \
    F(cuFuncSetAttribute, "", (cu_kernel, int, int))                                                         \
    F(cuMemGetAddressRange, "_v2", (uint64_t *, size_t *, uint64_t))                                         \
    F(cuMemFreeAsync, "", (uint64_t, cu_stream))                                                             \
    F(cuMemAddressReserve, "", (uint64_t *, size_t, size_t, uint64_t, unsigned long long))                   \
    F(cuMemAddressFree, "", (uint64_t, size_t))                                                              \
    F(cuMemCreate, "", (uint64_t *, size_t, const void *, unsigned long long))                               \
    F(cuMemRelease, "", (uint64_t))                                                                          \
    F(cuMemMap, "", (uint64_t, size_t, size_t, uint64_t, unsigned long long))                                \
    F(cuMemUnmap, "", (uint64_t, size_t))                                                                    \
    F(cuMemSetAccess, "", (uint64_t, size_t, const void *, size_t))                                          \
    F(cuMemcpyAsync, "", (void *, const void *, size_t, cu_stream))                                          \
    F(cuMemcpy3DAsync, "_v2", (const void *, cu_stream))                                                     \
    F(cuMemsetD2D8Async, "", (uint64_t, size_t, unsigned char, size_t, size_t, cu_stream))                   \
    F(cuMemsetD2D16Async, "", (uint64_t, size_t, unsigned short, size_t, size_t, cu_stream))                 \
    F(cuMemsetD2D32Async, "", (uint64_t, size_t, unsigned, size_t, size_t, cu_stream))                       \
    F(cuLaunchHostFunc, "", (cu_stream, void (*)(void *), void *))                                           \
    F(cuStreamWaitEvent, "", (cu_stream, cu_event, unsigned))                                                \
    F(cuThreadExchangeStreamCaptureMode, "", (int *))                                                        \
    F(cuGraphCreate, "", (cu_graph *, unsigned))                                                             \
    F(cuGraphGetNodes, "", (cu_graph, cu_graph_node *, size_t *))                                            \
    F(cuGraphNodeGetType, "", (cu_graph_node, int *))                                                        \
    F(cuGraphNodeGetDependencies, "_v2", (cu_graph_node, cu_graph_node *, void *, size_t *))                 \
    F(cuGraphKernelNodeGetParams, "_v2", (cu_graph_node, void *))                                            \
    F(cuGraphKernelNodeGetAttribute, "", (cu_graph_node, int, void *))                                       \
    F(cuGraphMemcpyNodeGetParams, "", (cu_graph_node, void *))                                               \
    F(cuGraphMemsetNodeGetParams, "", (cu_graph_node, void *))                                               \
    F(cuGraphMemAllocNodeGetParams, "", (cu_graph_node, void *))                                             \
    F(cuGraphHostNodeGetParams, "", (cu_graph_node, void *))                                                 \
    F(cuGraphChildGraphNodeGetGraph, "", (cu_graph_node, cu_graph *))                                        \
    F(cuGraphEventRecordNodeGetEvent, "", (cu_graph_node, cu_event *))                                       \
    F(cuGraphEventWaitNodeGetEvent, "", (cu_graph_node, cu_event *))

struct driver {
#define DECLARE(name, suffix, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    DRIVER_FUNCTIONS(DECLARE)
    DRIVER_REPLAY_FUNCTIONS(DECLARE)
#undef DECLARE
};

// Valid once driver_open() has succeeded.
extern struct driver driver;

// Loads and initialises the driver on first use. Fails when there is no driver or no GPU.
bool driver_open(struct error *error);
// The same, with DRIVER_REPLAY_FUNCTIONS too, which take a newer driver.
bool driver_open_for_replay(struct error *error);
// Turns a CUresult into an error that names what was being done.
bool driver_check(int result, const char *action, struct error *error);
