#include "assert_close/files/tensor_file.h"

#include "assert_close/files/archive.h"
#include "assert_close/files/formats.h"
#include "assert_close/files/npy.h"
#include "common/base/path.h"
#include "common/base/str.h"

static const char *const raw_extensions[] = {".bin", ".raw", NULL};
static const char *const text_extensions[] = {".csv", ".tsv", ".txt", NULL};
static const char *const torch_extensions[] = {".pt", ".pth", ".ckpt", NULL};

static bool is_among(const char *path, const char *const *extensions) {
    while (*extensions && !path_has_extension(path, *extensions))
        extensions++;
    return *extensions != NULL;
}

static bool list_npy(struct tensor_file *file, struct error *error) {
    vec_push(&file->tensors, (struct named_tensor){0});
    return npy_parse(file->map.data, file->map.size, file->options.type, &file->tensors.items[0].tensor,
                     error);
}

static const struct tensor_format npy_format = {.list = list_npy};

// NumPy and PyTorch both save zip archives, which only their entries tell apart.
static bool list_zip(struct tensor_file *file, struct error *error) {
    struct archive *archive = archive_open(&file->map, file->options.progress, error);
    if (!archive)
        return false;
    file->state = archive;
    file->format = torch_pickle_entry(archive) >= 0 ? &torch_zip_format : &npz_format;
    return file->format->list(file, error);
}

static const struct tensor_format zip_format = {.list = list_zip};

static const struct tensor_format *format_by_magic(const struct mapped_file *map) {
    if (npy_has_magic(map->data, map->size))
        return &npy_format;
    if (safetensors_has_magic(map))
        return &safetensors_format;
    if (torch_legacy_has_magic(map))
        return &torch_legacy_format;
    return archive_has_magic(map) ? &zip_format : NULL;
}

static const struct tensor_format *format_by_extension(const char *path) {
    if (path_has_extension(path, ".npy"))
        return &npy_format;
    return path_has_extension(path, ".safetensors") ? &safetensors_format : NULL;
}

static bool is_text(const struct tensor_file *file) {
    if (file->options.force_raw || is_among(file->path, raw_extensions))
        return false;
    if (is_among(file->path, text_extensions) && !(file->options.type && looks_binary(&file->map)))
        return true;
    return !file->options.has_offset && looks_like_text(&file->map);
}

static bool choose_format(struct tensor_file *file, struct error *error) {
    const struct mapped_file *map = &file->map;
    const struct read_options *options = &file->options;
    if (!map->size && !(options->shape && !shape_elements(options->shape)))
        return error_set(error, "the file is empty");
    if (bytes_start_with(map->data, map->size, "version https://git-lfs"))
        return error_set(error, "it is a Git LFS pointer, not the data: run 'git lfs pull'");
    if ((file->format = format_by_magic(map)) || (file->format = format_by_extension(file->path)))
        return true;
    if (!options->type && is_among(file->path, torch_extensions))
        return error_set(error, "it is damaged, or not from torch.save: it starts as no such file does");
    if (!options->type && path_has_extension(file->path, ".npz"))
        return error_set(error, "it is damaged, or not from numpy.savez: it is no zip archive");
    file->format = is_text(file) ? &text_format : &raw_format;
    return true;
}

static bool holds_tensors(const struct mapped_file *map, bool is_txt, const struct read_options *options) {
    const struct tensor_format *format = format_by_magic(map);
    if (format)
        return format != &zip_format;
    if (looks_binary(map))
        return options->type != NULL;
    return is_txt ? !map->size || share_of_rows(map) > 0 : share_of_rows(map) > 0.9;
}

bool tensor_file_is_one(const char *path, const struct read_options *options) {
    struct mapped_file map;
    bool is_txt = path_has_extension(path, ".txt");
    bool by_name = format_by_extension(path) || path_has_extension(path, ".npz") ||
                   is_among(path, torch_extensions) || is_among(path, raw_extensions) ||
                   (is_among(path, text_extensions) && !is_txt);
    if (by_name || !file_map(path, &map, NULL))
        return true;
    bool is_one = holds_tensors(&map, is_txt, options);
    file_unmap(&map);
    return is_one;
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(((const struct named_tensor *)a)->name, ((const struct named_tensor *)b)->name);
}

// An order in which layer 10 precedes layer 2 is not that of the computation.
static bool is_alphabetical(const named_tensor_vec *tensors) {
    for (size_t i = 1; i < tensors->len; i++)
        if (strcmp(tensors->items[i - 1].name, tensors->items[i].name) > 0)
            return false;
    return true;
}

static bool index_names(struct tensor_file *file, struct error *error) {
    named_tensor_vec *tensors = &file->tensors;
    if (!tensors->len || !tensors->items[0].name)
        return true;
    bool is_folder = file->format == &folder_format; // which orders itself
    file->in_stored_order = file->options.order == ORDER_BEST
                                ? file->format->keeps_order && !is_alphabetical(tensors)
                                : file->options.order == ORDER_STORED;
    if (!file->in_stored_order && !is_folder)
        vec_sort(tensors, compare_names);
    for (size_t i = 0; i < tensors->len; i++) {
        const char *name = tensors->items[i].name;
        if (strmap_number(&file->places, name, strlen(name)) != i)
            return error_set(error, "it holds two things named '%s'", name);
    }
    for (size_t i = 0; i < tensors->len; i++) {
        const char *alias = tensors->items[i].alias;
        if (alias && strmap_get(&file->places, alias, strlen(alias)) < 0)
            *strmap_at(&file->places, alias, strlen(alias)) = (int)i;
    }
    return true;
}

static bool list(struct tensor_file *file, struct error *error) {
    bool listed = (file->format || choose_format(file, error)) && file->format->list(file, error) &&
                  index_names(file, error);
    return listed || error_prefix(error, "%s", file->path);
}

bool tensor_file_open_bytes(struct tensor_file *file, const char *path, struct mapped_file bytes,
                            struct read_options options, struct error *error) {
    *file = (struct tensor_file){.path = path, .options = options, .map = bytes};
    return list(file, error);
}

bool tensor_file_open(struct tensor_file *file, const char *path, struct read_options options,
                      struct error *error) {
    *file = (struct tensor_file){.path = path, .options = options};
    if (dir_exists(path))
        file->format = &folder_format;
    else if (!(file->owns_map = file_map(path, &file->map, error)))
        return false;
    return list(file, error);
}

const struct named_tensor *tensor_file_find(const struct tensor_file *file, const char *name) {
    int place = strmap_get(&file->places, name, strlen(name));
    return place < 0 ? NULL : &file->tensors.items[place];
}

bool tensor_file_load(struct tensor_file *file, const struct named_tensor *named,
                      struct loaded_tensor *loaded, struct error *error) {
    *loaded = (struct loaded_tensor){.tensor = named->tensor, .shape_source = SHAPE_STATED};
    bool is_loaded = named->problem
                         ? error_set(error, "%s", named->problem)
                         : !file->format->load || file->format->load(file, named->part, loaded, error);
    if (file->format == &folder_format) // its own files have done the rest
        return is_loaded;
    if (file->owns_map && (uintptr_t)loaded->tensor.data - (uintptr_t)file->map.data < file->map.size)
        loaded->tensor.file = file->map;
    return is_loaded || error_prefix(error, "%s", file->path);
}

void tensor_file_close(struct tensor_file *file) {
    if (file->state)
        file->format->close(file->state);
    for (size_t i = 0; i < file->tensors.len; i++) {
        free(file->tensors.items[i].name);
        free(file->tensors.items[i].alias);
        free(file->tensors.items[i].problem);
    }
    vec_release(&file->tensors);
    strmap_release(&file->places);
    if (file->owns_map)
        file_unmap(&file->map);
    *file = (struct tensor_file){0};
}
