// A view of a tensor in memory. Unlike a DLTensor it has been checked, and may hold foreign byte order.
#pragma once

#include "assert_close/dtype.h"
#include "assert_close/include/kerf/assert_close.h"
#include "common/base/file.h"

enum { MAX_DIMS = KERF_CLOSE_MAX_DIMS };

struct shape {
    int ndim;
    int64_t extents[MAX_DIMS];
};

struct tensor {
    const struct dtype *type;
    const char *data; // need not be aligned
    struct shape shape;
    int64_t strides[MAX_DIMS]; // in bytes
    bool swapped;              // not in the machine's byte order
    struct mapped_file file;   // that it lies in, whose pages may be dropped after use; or empty
};

// Adds an axis, unless it is negative, one too many, or makes the size in bytes overflow.
bool shape_append(struct shape *shape, int64_t extent, struct error *error);
// Reads "2,8,128", "2x8x128" or "(2, 8, 128)".
bool shape_parse(const char *text, struct shape *shape, struct error *error);
int64_t shape_elements(const struct shape *shape);
bool shape_equal(const struct shape *a, const struct shape *b);
// Whether they are equal but for axes of size 1.
bool shape_equal_squeezed(const struct shape *a, const struct shape *b);

// Writes extents or an index as "[2, 8, 128]".
void format_indices(struct strbuf *out, const int64_t *values, int count);

// Sets the strides of elements without gaps: the last axis varies fastest, or the first in Fortran order.
void tensor_pack_strides(struct tensor *tensor, bool fortran_order);
// For a shape that is equal but for axes of size 1.
void tensor_resqueeze(struct tensor *tensor, const struct shape *shape);
// Checks that the elements, without gaps, take exactly the `bytes` that a file has for them.
bool tensor_fills(const struct tensor *tensor, uint64_t bytes, struct error *error);
bool tensor_from_dlpack(const DLTensor *from, struct tensor *tensor, struct error *error);

// Exact for every type.
typedef long double _Complex element_t;
element_t tensor_element(const struct tensor *tensor, const int64_t *index);
element_t element_value(const struct dtype *type, const void *element);
void swap_bytes(void *elements, const struct dtype *type, size_t count);
