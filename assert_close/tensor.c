#include "assert_close/tensor.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "assert_close/vectorized.h"

// Leaves room to multiply by the size of an element, and to round up.
static const int64_t max_elements = INT64_MAX / 16;

bool shape_append(struct shape *shape, int64_t extent, struct error *error) {
    if (extent < 0)
        return error_set(error, "the shape has the negative extent %" PRId64, extent);
    if (shape->ndim == MAX_DIMS)
        return error_set(error, "the shape has more than %d axes", MAX_DIMS);
    int64_t room = max_elements;
    for (int axis = 0; axis < shape->ndim; axis++)
        room /= shape->extents[axis] ? shape->extents[axis] : 1;
    if (extent > room)
        return error_set(error, "the shape has too many elements to exist");
    shape->extents[shape->ndim++] = extent;
    return true;
}

bool shape_parse(const char *text, struct shape *shape, struct error *error) {
    *shape = (struct shape){0};
    const char *at = text + strspn(text, " ");
    const char *closer = *at == '(' ? ")" : *at == '[' ? "]" : "";
    at += strlen(closer);
    for (at += strspn(at, " "); isdigit((unsigned char)*at); at += strspn(at, " ")) {
        char *end;
        if (!shape_append(shape, strtoll(at, &end, 10), error))
            return false;
        at = end + (*end == 'L'); // as Python 2 wrote it
        at += strspn(at, " ");
        at += *at == ',' || *at == 'x';
    }
    return strcmp(at, closer) == 0 || error_set(error, "'%s' is not a shape such as 2,8,128", text);
}

int64_t shape_elements(const struct shape *shape) {
    int64_t elements = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        elements *= shape->extents[axis];
    return elements;
}

bool shape_equal(const struct shape *a, const struct shape *b) {
    return a->ndim == b->ndim && memcmp(a->extents, b->extents, sizeof *a->extents * (size_t)a->ndim) == 0;
}

static struct shape squeezed(const struct shape *shape) {
    struct shape kept = {0};
    for (int axis = 0; axis < shape->ndim; axis++)
        if (shape->extents[axis] != 1)
            kept.extents[kept.ndim++] = shape->extents[axis];
    return kept;
}

bool shape_equal_squeezed(const struct shape *a, const struct shape *b) {
    struct shape first = squeezed(a), second = squeezed(b);
    return shape_equal(&first, &second);
}

void format_indices(struct strbuf *out, const int64_t *values, int count) {
    strbuf_add_char(out, '[');
    for (int i = 0; i < count; i++)
        strbuf_addf(out, "%s%" PRId64, i ? ", " : "", values[i]);
    strbuf_add_char(out, ']');
}

void tensor_pack_strides(struct tensor *tensor, bool fortran_order) {
    int64_t stride = (int64_t)dtype_size(tensor->type);
    for (int i = 0; i < tensor->shape.ndim; i++) {
        int axis = fortran_order ? i : tensor->shape.ndim - 1 - i;
        tensor->strides[axis] = stride;
        stride *= tensor->shape.extents[axis];
    }
}

void tensor_resqueeze(struct tensor *tensor, const struct shape *shape) {
    struct tensor old = *tensor;
    tensor->shape = *shape;
    for (int axis = 0, from = 0; axis < shape->ndim; axis++) {
        while (from < old.shape.ndim && old.shape.extents[from] == 1)
            from++;
        tensor->strides[axis] = shape->extents[axis] == 1 ? 0 : old.strides[from++];
    }
}

bool tensor_fills(const struct tensor *tensor, uint64_t bytes, struct error *error) {
    uint64_t needed = (uint64_t)shape_elements(&tensor->shape) * dtype_size(tensor->type);
    if (bytes == needed)
        return true;
    struct strbuf shape = {0};
    format_indices(&shape, tensor->shape.extents, tensor->shape.ndim);
    error_set(error, "%s: %s of shape %s takes %" PRIu64 " bytes, but there are %" PRIu64,
              bytes < needed ? "the data is cut off, or the shape is wrong"
                             : "there is more data than the shape holds",
              tensor->type->name, shape.data, needed, bytes);
    strbuf_release(&shape);
    return false;
}

static bool cpu_can_read(DLDevice device) {
    int kind = (int)device.device_type;
    // 0 is no device at all: a DLTensor that was zeroed and filled in by hand.
    return kind == 0 || kind == kDLCPU || kind == kDLCUDAHost || kind == kDLCUDAManaged ||
           kind == kDLROCMHost;
}

bool tensor_from_dlpack(const DLTensor *from, struct tensor *tensor, struct error *error) {
    if (!from)
        return error_set(error, "the tensor is NULL");
    *tensor = (struct tensor){.type = dtype_from_dlpack(from->dtype)};
    if (!tensor->type)
        return error_set(error, "unsupported type (DLPack code %d, %d bits, %d lanes)", from->dtype.code,
                         from->dtype.bits, from->dtype.lanes);
    if (!cpu_can_read(from->device))
        return error_set(error, "the tensor is on a device (DLPack type %d): copy it to the host first",
                         (int)from->device.device_type);
    if (from->ndim < 0 || (from->ndim && !from->shape))
        return error_set(error, "the tensor has %d axes and no shape", from->ndim);
    for (int axis = 0; axis < from->ndim; axis++)
        if (!shape_append(&tensor->shape, from->shape[axis], error))
            return false;
    if (!from->data && shape_elements(&tensor->shape))
        return error_set(error, "the data is NULL");
    tensor->data = from->data ? (const char *)from->data + from->byte_offset : "";
    tensor_pack_strides(tensor, false);
    for (int axis = 0; from->strides && axis < from->ndim; axis++)
        if (from->shape[axis] > 1 &&
            __builtin_mul_overflow(from->strides[axis], dtype_size(tensor->type), &tensor->strides[axis]))
            return error_set(error, "the stride of axis %d overflows", axis);
    return true;
}

element_t element_value(const struct dtype *type, const void *element) {
    if (dtype_is_complex(type)) {
        double parts[2];
        dtype_part(type)->to_double(element, parts, 2);
        return __builtin_complex(parts[0], parts[1]);
    }
    if (type->dlpack.bits == 64 && type->dlpack.code == kDLInt)
        return *(const int64_t *)element;
    if (type->dlpack.bits == 64 && type->dlpack.code == kDLUInt)
        return *(const uint64_t *)element;
    double value;
    type->to_double(element, &value, 1);
    return value;
}

element_t tensor_element(const struct tensor *tensor, const int64_t *index) {
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->shape.ndim; axis++)
        offset += index[axis] * tensor->strides[axis];
    _Alignas(8) char element[MAX_ELEMENT_SIZE];
    memcpy(element, tensor->data + offset, dtype_size(tensor->type));
    if (tensor->swapped)
        swap_bytes(element, tensor->type, 1);
    return element_value(tensor->type, element);
}

VECTORIZED static void swap_words(void *elements, size_t size, size_t count) {
    for (size_t i = 0; size == 2 && i < count; i++)
        ((uint16_t *)elements)[i] = __builtin_bswap16(((uint16_t *)elements)[i]);
    for (size_t i = 0; size == 4 && i < count; i++)
        ((uint32_t *)elements)[i] = __builtin_bswap32(((uint32_t *)elements)[i]);
    for (size_t i = 0; size == 8 && i < count; i++)
        ((uint64_t *)elements)[i] = __builtin_bswap64(((uint64_t *)elements)[i]);
}

// GCC exports a function with clones whatever its visibility, so that one has to be static.
void swap_bytes(void *elements, const struct dtype *type, size_t count) {
    swap_words(elements, dtype_size(dtype_part(type)), dtype_is_complex(type) ? 2 * count : count);
}
