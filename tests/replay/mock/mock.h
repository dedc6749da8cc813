// A stand-in for libcuda.so.1 and CUPTI. Device memory is this process's own, and a kernel is a C function
// that is found by its name and checks its own accesses.
#pragma once

#include <stdio.h>

#include "common/base/strbuf.h"
#include "common/toolchain/driver.h"
#include "replay/bundle/bundle.h"

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, NOT_SUPPORTED = 801 };

enum { BAD_ROW = 41 }; // of the program

struct CUmod_st {
    struct strbuf ptx;
    const char *cubin;
    size_t size;
    float *gain; // its one global
};

struct mock_kernel {
    const char *name;
    struct bundle_parameter parameters[4];
    size_t count;
    bool (*run_block)(cu_module module, const char *arguments, unsigned block);
};

struct CUkern_st {
    const struct mock_kernel *kernel;
    cu_module module;
};

extern int mock_fault;

const struct mock_kernel *mock_find_kernel(const char *name);
// NULL unless compute-sanitizer runs.
FILE *mock_open_log(void);
unsigned mock_line_of_load(cu_module module);
// Whether a kernel could touch the bytes. If not, this is reported as compute-sanitizer would, when it runs.
bool mock_may_touch(cu_module module, const void *address, size_t size, unsigned block);
// Returns the size.
size_t mock_pack(cu_kernel function, void **parameters, void **extra, char *out);
int mock_launch(cu_kernel function, const unsigned *grid, void **parameters, void **extra);
// Adds the launch to the graph that the stream is capturing, if it is.
bool mock_capture(cu_kernel kernel, const unsigned *grid, void **parameters);

// Tell the subscriber. `result` is NULL before the call.
void mock_report_call(const char *function, void *arguments, int *result, uint64_t *note);
void mock_report_module(const struct CUmod_st *module);

#define REPORTED(arguments, work)                                                                            \
    uint64_t note;                                                                                           \
    mock_report_call(__func__, &(arguments), NULL, &note);                                                   \
    int result = (work);                                                                                     \
    mock_report_call(__func__, &(arguments), &result, &note);                                                \
    return result
