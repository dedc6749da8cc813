// Packed elements, of which the user has to say all else.
#include <inttypes.h>

#include "assert_close/files/formats.h"

static bool list_raw(struct tensor_file *file, struct error *error) {
    const struct read_options *options = &file->options;
    if (options->offset && (uint64_t)options->offset >= file->map.size)
        return error_set(error, "the offset of %" PRId64 " leaves none of its %zu bytes", options->offset,
                         file->map.size);
    struct mapped_file data = {file->map.data + options->offset, file->map.size - (size_t)options->offset};
    if (!options->force_raw && looks_like_text(&data))
        return error_set(error,
                         "it is text, whose bytes are not the numbers that it spells; call it .txt to have "
                         "them read, or if it does hold raw elements, give --force-raw");
    if (!options->type)
        return error_set(error,
                         "it is not .npy, .npz, .pt, .safetensors or text; for raw elements, give --dtype "
                         "and --shape");
    size_t size = dtype_size(options->type);
    if (!options->shape && data.size % size)
        return error_set(error, "its %zu bytes%s are not a whole number of %s elements", data.size,
                         options->offset ? " past the offset" : "", options->type->name);
    struct shape flat = {1, {(int64_t)(data.size / size)}};
    struct tensor tensor = {
        .type = options->type, .data = data.data, .shape = options->shape ? *options->shape : flat};
    tensor_pack_strides(&tensor, false);
    vec_push(&file->tensors, (struct named_tensor){.tensor = tensor});
    // With both its start and its shape given, a tensor may be any part of the file.
    bool is_part = options->has_offset && (uint64_t)shape_elements(&tensor.shape) * size <= data.size;
    return is_part || tensor_fills(&tensor, data.size, error);
}

static bool load_raw(struct tensor_file *file, size_t part, struct loaded_tensor *loaded,
                     struct error *error) {
    (void)part;
    (void)error;
    loaded->shape_source = file->options.shape ? SHAPE_STATED : SHAPE_OF_BYTES;
    return true;
}

const struct tensor_format raw_format = {list_raw, load_raw, .takes_shape = true, .takes_offset = true};
