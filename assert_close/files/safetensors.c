// .safetensors files: the length of a JSON header, the header, then the tensors without gaps.
#include <endian.h>
#include <inttypes.h>
#include <jansson.h>

#include "assert_close/files/formats.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// The limit is the format's own.
enum { LENGTH_BYTES = 8, MAX_HEADER = 100 * 1000 * 1000 };

struct extent {
    uint64_t begin, end;
    const char *name;
};

typedef VEC(struct extent) extent_vec;

static uint64_t header_length(const char *bytes) {
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    return le64toh(length);
}

// The format has no magic string, but a small length before '{"' is as good as one.
bool safetensors_has_magic(const struct mapped_file *map) {
    return map->size >= LENGTH_BYTES + 2 && header_length(map->data) <= MAX_HEADER &&
           memcmp(map->data + LENGTH_BYTES, "{\"", 2) == 0;
}

static bool parse_shape(const json_t *extents, struct shape *shape, struct error *error) {
    for (size_t i = 0; i < json_array_size(extents); i++) {
        if (!json_is_integer(json_array_get(extents, i)))
            return error_set(error, "the shape is not a list of whole numbers");
        if (!shape_append(shape, json_integer_value(json_array_get(extents, i)), error))
            return false;
    }
    return true;
}

static bool parse_entry(json_t *entry, const struct mapped_file *data, struct named_tensor *named,
                        struct extent *extent, struct error *error) {
    struct tensor *tensor = &named->tensor;
    const char *type;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets", &begin,
                    &end) ||
        !json_is_array(shape))
        return error_set(error, "its entry lacks a valid dtype, shape or data_offsets");
    if (!parse_shape(shape, &tensor->shape, error))
        return false;
    if (begin < 0 || end < begin)
        return error_set(error, "its offsets run from %lld to %lld", begin, end);
    if ((uint64_t)end > data->size)
        return error_set(error, "the file is cut off: the tensor ends at byte %lld of data that has %zu", end,
                         data->size);
    extent->begin = (uint64_t)begin;
    extent->end = (uint64_t)end;
    tensor->type = dtype_from_safetensors(type);
    if (!tensor->type) {
        named->problem = xformat("unsupported type '%s'", type);
        return true;
    }
    tensor->data = data->data + begin;
    tensor->swapped = __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__;
    tensor_pack_strides(tensor, false);
    return tensor_fills(tensor, extent->end - extent->begin, error);
}

static int compare_extents(const void *a, const void *b) {
    const struct extent *x = a, *y = b;
    if (x->begin != y->begin)
        return x->begin < y->begin ? -1 : 1;
    return (x->end > y->end) - (x->end < y->end);
}

static bool check_coverage(extent_vec *extents, size_t data_size, struct error *error) {
    vec_sort(extents, compare_extents);
    uint64_t covered = 0;
    for (size_t i = 0; i < extents->len; i++) {
        const struct extent *extent = &extents->items[i];
        if (extent->begin != covered)
            return error_set(error, "tensor '%s' %s", extent->name,
                             extent->begin < covered ? "overlaps another" : "starts after a gap in the data");
        covered = extent->end;
    }
    return covered == data_size ||
           error_set(error, "%" PRIu64 " bytes at its end belong to no tensor", data_size - covered);
}

static bool parse_entries(json_t *header, const struct mapped_file *data, named_tensor_vec *tensors,
                          struct error *error) {
    extent_vec extents = {0};
    bool valid = true;
    for (void *at = json_object_iter(header); valid && at; at = json_object_iter_next(header, at)) {
        struct extent extent = {.name = json_object_iter_key(at)};
        struct named_tensor named = {0};
        if (str_equal(extent.name, "__metadata__"))
            continue;
        valid = parse_entry(json_object_iter_value(at), data, &named, &extent, error) ||
                error_prefix(error, "tensor '%s'", extent.name);
        if (valid) {
            named.name = xstrdup(extent.name);
            vec_push(tensors, named);
            vec_push(&extents, extent);
        }
    }
    valid = valid && check_coverage(&extents, data->size, error);
    vec_release(&extents);
    return valid;
}

static bool list_safetensors(struct tensor_file *file, struct error *error) {
    const char *bytes = file->map.data;
    size_t size = file->map.size;
    if (size < LENGTH_BYTES)
        return error_set(error, "it is cut off in its header, after %zu bytes", size);
    uint64_t length = header_length(bytes);
    if (length > MAX_HEADER)
        return error_set(error, "it is not a .safetensors file: its header would be %" PRIu64 " bytes long",
                         length);
    size_t start = LENGTH_BYTES + (size_t)length;
    if (start > size)
        return error_set(error, "it is cut off in its header, after %zu of %zu bytes", size, start);

    json_error_t problem;
    json_t *header =
        json_loadb(bytes + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    bool valid = json_is_object(header);
    if (valid)
        valid =
            parse_entries(header, &(struct mapped_file){bytes + start, size - start}, &file->tensors, error);
    else
        error_set(error, "its header is damaged: %s", header ? "it is not a JSON object" : problem.text);
    json_decref(header);
    return valid;
}

const struct tensor_format safetensors_format = {.list = list_safetensors};
