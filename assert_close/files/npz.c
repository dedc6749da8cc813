// NumPy's .npz files: a zip archive of .npy files.
#include "assert_close/files/formats.h"
#include "assert_close/files/npy.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

static const char extension[] = ".npy", unnamed[] = "arr_";

static bool list_npz(struct tensor_file *file, struct error *error) {
    const struct archive *archive = file->state;
    if (archive_find(archive, "xl/workbook.xml") >= 0)
        return error_set(error, "it is a workbook: save the sheet as .csv");
    size_t arrays = 0;
    for (int64_t i = 0; i < archive_count(archive); i++) {
        const char *name = archive_name(archive, i);
        if (str_ends_with(name, "/") || str_starts_with(name, "__MACOSX/"))
            continue;
        bool is_array = str_ends_with(name, extension);
        struct named_tensor named = {xmemdup(name, strlen(name) - (is_array ? strlen(extension) : 0)),
                                     .part = (size_t)i};
        if (str_starts_with(name, unnamed)) // like the items of a list from torch.save
            named.alias = xstrdup(named.name + strlen(unnamed));
        vec_push(&file->tensors, named);
        arrays += is_array;
    }
    return arrays || !file->tensors.len ||
           error_set(error, "it is a zip archive, but from neither numpy.savez nor torch.save");
}

static bool load_npz(struct tensor_file *file, size_t part, struct loaded_tensor *loaded,
                     struct error *error) {
    struct mapped_file bytes;
    return archive_read(file->state, (int64_t)part, ENTRY_ELEMENTS, &bytes, error) &&
           npy_parse(bytes.data, bytes.size, file->options.type, &loaded->tensor, error);
}

static void close_npz(void *state) {
    archive_close(state);
}

const struct tensor_format npz_format = {list_npz, load_npz, close_npz, .keeps_order = true};
