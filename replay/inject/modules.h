// From the handle of a launched kernel to its name and its code.
#pragma once

#include "common/toolchain/driver.h"
#include "replay/bundle/bundle.h"

struct kernel {
    cu_kernel function;
    cu_module module;
    cu_library library; // NULL unless the program holds a CUkernel
    const char *name;
};

// These two take no lock of the handlers'.
void modules_note_loaded(uint32_t id, const char *cubin, size_t size);
void modules_note_unloading(uint32_t id);

// `handle` is a CUfunction or a CUkernel. False if the driver knows no such kernel.
bool modules_identify(cu_kernel handle, struct kernel *kernel);
// A number that the kernel's module has in no other process, and that no other module has. 0 if its code was
// not seen.
uint64_t modules_number(const struct kernel *kernel);
// Adds the cubin to the bundle, with the PTX and the source where they are known.
bool modules_add_code(const struct kernel *kernel, struct bundle *bundle, struct error *error);
