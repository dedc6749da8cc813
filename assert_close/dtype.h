// The element types: one table gives their names in each format, their precision and their conversions.
#pragma once

#include <dlpack/dlpack.h>
#include <stddef.h>

#include "common/base/strlist.h"

enum { MAX_ELEMENT_SIZE = 16 };

struct dtype {
    const char *name;
    const char *alias;       // also accepted from users
    const char *safetensors; // its name there
    const char *npy;         // its descr without the byte order; a name where NumPy has no such type
    DLDataType dlpack;
    int mantissa_bits;
    int min_exponent;  // of a normal number; 0 for integers and bool
    double rtol, atol; // PyTorch's defaults
    // These take aligned elements in the machine's byte order. A complex type has none: see dtype_part().
    void (*to_float)(const void *from, float *to, size_t count); // NULL where a float cannot hold every value
    void (*to_double)(const void *from, double *to, size_t count);
    void (*from_double)(const double *from, void *to, size_t count); // NULL for integers, bool and rare FP8
};

static inline size_t dtype_size(const struct dtype *type) {
    return type->dlpack.bits / 8;
}

static inline bool dtype_is_float(const struct dtype *type) {
    return type->min_exponent < 0;
}

static inline bool dtype_is_complex(const struct dtype *type) {
    return type->dlpack.code == kDLComplex;
}

// The type of a complex number's two parts. Any other type is its own.
const struct dtype *dtype_part(const struct dtype *type);

// These return NULL for a type that is not in the table.
const struct dtype *dtype_from_dlpack(DLDataType type);
const struct dtype *dtype_from_safetensors(const char *name);
const struct dtype *dtype_from_npy(const char *descr);
void dtype_list_names(struct strlist *names);
// The error lists the names.
const struct dtype *dtype_from_name(const char *name, struct error *error);
