#include "assert_close/files/tensor_file.h"

#include "assert_close/files/npy.h"
#include "assert_close/files/safetensors.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { SNIFFED_BYTES = 4096 };

// Lines with numbers in them, or one line of nothing else. Positive FP8 values are printable bytes too.
static bool looks_like_text(const struct mapped_file *map) {
    const unsigned char *bytes = (const unsigned char *)map->data;
    size_t len = map->size < SNIFFED_BYTES ? map->size : SNIFFED_BYTES;
    size_t digits = 0, lines = 0, separators = 0, others = 0, foreign = 0;
    bool wide = bytes_start_with(map->data, len, "\xff\xfe") || bytes_start_with(map->data, len, "\xfe\xff");
    for (size_t i = wide ? 2 : bytes_start_with(map->data, len, "\xef\xbb\xbf") ? 3 : 0; i < len; i++) {
        if (wide && !bytes[i])
            continue;
        if (bytes[i] < ' ' && !isspace(bytes[i]))
            return false;
        if (char_is_digit((char)bytes[i]))
            digits++;
        else if (strchr("\n\r", bytes[i]))
            lines++;
        else if (strchr("\t ,;.", bytes[i]))
            separators++;
        else if (bytes[i] > '~')
            foreign++;
        else
            others += !strchr("+-eE[]()\"naifNIF", bytes[i]);
    }
    bool has_number = digits || memmem(bytes, len, "nan", 3) || memmem(bytes, len, "inf", 3);
    return has_number && 3 * foreign <= len - foreign && (lines || (separators && !others && !foreign));
}

static bool parse_raw(const struct mapped_file *map, struct raw_layout raw, struct tensor *tensor,
                      struct error *error) {
    if (!raw.even_text && looks_like_text(map))
        return error_set(error, "it is text, whose bytes are not the numbers that it spells; if it does hold "
                                "raw elements, give --force-raw");
    if (!raw.type)
        return error_set(error,
                         "it is neither .npy nor .safetensors; for raw elements, give --dtype and --shape");
    size_t size = dtype_size(raw.type);
    if (!raw.shape && map->size % size)
        return error_set(error, "its %zu bytes are not a whole number of %s elements", map->size,
                         raw.type->name);
    struct shape flat = {1, {(int64_t)(map->size / size)}};
    *tensor = (struct tensor){.type = raw.type, .data = map->data, .shape = raw.shape ? *raw.shape : flat};
    tensor_pack_strides(tensor, false);
    return tensor_fills(tensor, map->size, error);
}

static bool parse(struct tensor_file *file, struct raw_layout raw, struct error *error) {
    const struct mapped_file *map = &file->map;
    if (!map->size && !(raw.shape && !shape_elements(raw.shape)))
        return error_set(error, "the file is empty");
    if (bytes_start_with(map->data, map->size, "version https://git-lfs"))
        return error_set(error, "it is a Git LFS pointer, not the data: run 'git lfs pull'");
    if (bytes_start_with(map->data, map->size, "PK\3\4"))
        return error_set(error, "it is a zip archive, as .npz and .pt files are: save the tensors as .npy or "
                                ".safetensors");
    bool is_npy = npy_has_magic(map->data, map->size);
    if (!is_npy &&
        (safetensors_has_magic(map->data, map->size) || path_has_extension(file->path, ".safetensors")))
        return safetensors_parse(map->data, map->size, &file->tensors, error);

    struct named_tensor only = {0};
    file->is_raw = !is_npy && !path_has_extension(file->path, ".npy");
    if (file->is_raw ? !parse_raw(map, raw, &only.tensor, error)
                     : !npy_parse(map->data, map->size, raw.type, &only.tensor, error))
        return false;
    vec_push(&file->tensors, only);
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(((const struct named_tensor *)a)->name, ((const struct named_tensor *)b)->name);
}

bool tensor_file_open(struct tensor_file *file, const char *path, struct raw_layout raw,
                      struct error *error) {
    *file = (struct tensor_file){.path = path};
    if (!file_map(path, &file->map, error))
        return false;
    if (!parse(file, raw, error))
        return error_prefix(error, "%s", path);
    for (size_t i = 0; i < file->tensors.len; i++)
        file->tensors.items[i].tensor.mapped = true;
    if (file->tensors.len > 1)
        vec_sort(&file->tensors, compare_names);
    return true;
}

const struct named_tensor *tensor_file_find(const struct tensor_file *file, const char *name) {
    struct named_tensor key = {.name = (char *)name};
    if (!file->tensors.len || !file->tensors.items[0].name)
        return NULL;
    return bsearch(&key, file->tensors.items, file->tensors.len, sizeof key, compare_names);
}

void named_tensors_release(named_tensor_vec *tensors) {
    for (size_t i = 0; i < tensors->len; i++) {
        free(tensors->items[i].name);
        free(tensors->items[i].unknown_type);
    }
    vec_release(tensors);
}

void tensor_file_close(struct tensor_file *file) {
    named_tensors_release(&file->tensors);
    file_unmap(&file->map);
}
