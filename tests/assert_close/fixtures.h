// Tensors for the tests of assert_close.
#pragma once

#include <kerf/assert_close.h>

#include "assert_close/dtype.h"
#include "tests/support/check_main.h"

static inline DLTensor tensor_of(const char *type, void *data, int ndim, int64_t *shape) {
    const struct dtype *known = dtype_from_name(type, NULL);
    ck_assert_ptr_nonnull(known);
    return (DLTensor){
        .data = data, .device = {kDLCPU, 0}, .ndim = ndim, .dtype = known->dlpack, .shape = shape};
}
