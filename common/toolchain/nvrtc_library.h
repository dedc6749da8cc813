// A loaded NVRTC's functions, for nvrtc.c.
#pragma once

#include "common/toolchain/nvrtc.h"

typedef struct nvrtc_program *program_handle;
typedef int size_getter(program_handle program, size_t *size);
typedef int bytes_getter(program_handle program, char *bytes);

struct nvrtc_api {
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
};
