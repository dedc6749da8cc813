// Fat binaries as a running program hands them to the driver, so their sizes are trusted.
#pragma once

#include "common/base/strbuf.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
enum { FATBIN_HEADER_BYTES = 16 };

// The fat binary behind the wrapper that nvcc puts in a program, or NULL if `image` is no wrapper.
const void *fatbin_in_wrapper(const void *image);
// 0 if `image` is no fat binary.
size_t fatbin_size(const void *image);
// Adds the PTX for the newest architecture up to `capability` that defines the kernel, if there is any. What
// is compressed takes libzstd or liblz4, opened at run time.
void fatbin_add_ptx(const void *fatbin, int capability, const char *kernel, struct strbuf *out);
