// Finding GPU code in programs, libraries, objects, archives and wheels, one inside another too.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

// What TileLang calls the CUDA source that it keeps beside a library.
#define TILELANG_SOURCE "device_kernel.cu"

enum code_form { CODE_FATBINS, CODE_CUBIN, CODE_PTX };

struct code_finder {
    // `member` is the file's name, or its place in an archive. CODE_FATBINS is a few megabytes of whole ones.
    bool (*found)(void *context, const char *member, enum code_form form, const char *bytes, size_t size,
                  struct error *error);
    void *context;
};

bool container_is_one(const char *bytes, size_t size);
bool container_is_cubin(const char *bytes, size_t size);
// A file that is no container is taken for PTX.
bool container_search(const char *path, const char *name, const struct code_finder *finder,
                      struct error *error);
