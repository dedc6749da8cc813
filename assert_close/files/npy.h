// NumPy's .npy files: versions 1.0 to 3.0, both byte orders, C and Fortran order.
#pragma once

#include "assert_close/tensor.h"

bool npy_has_magic(const char *bytes, size_t size);

// The tensor points into `bytes`. NumPy has no bfloat16 or FP8, so people save those as opaque bytes or as
// integers: such elements are read as `disguised` if that is one of these types and as wide. It may be NULL.
bool npy_parse(const char *bytes, size_t size, const struct dtype *disguised, struct tensor *tensor,
               struct error *error);

bool npy_write(const char *path, const struct tensor *tensor, struct error *error);
