// The files of torch.save. Since PyTorch 1.6 they are zip archives, with NAME/data.pkl and a NAME/data/KEY
// for each storage. Before, they were five pickles and then the storages.
#include <endian.h>

#include "assert_close/files/formats.h"
#include "assert_close/files/torch/contents.h"
#include "assert_close/files/torch/view.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

struct torch_file {
    struct archive *archive; // NULL in the older format
    char *root;              // NAME/
    struct strmap keys;      // of `storages`
    VEC(struct mapped_file) storages;
    bool big_endian;
    struct pickles pickles;
    leaf_vec leaves;
    char *copy; // of the tensor last loaded, if it needed one
};

static const char pickle_name[] = "data.pkl";

int64_t torch_pickle_entry(const struct archive *archive) {
    for (int64_t i = 0; i < archive_count(archive); i++) {
        const char *slash = strchr(archive_name(archive, i), '/');
        if (slash && str_equal(slash + 1, pickle_name))
            return i;
    }
    return -1;
}

static int64_t find_entry(const struct torch_file *torch, const char *folder, const char *name) {
    char *path = xformat("%s%s%s", torch->root, folder, name);
    int64_t entry = archive_find(torch->archive, path);
    free(path);
    return entry;
}

static bool list_zip(struct tensor_file *file, struct error *error) {
    struct torch_file *torch = xcalloc(1, sizeof *torch);
    torch->archive = file->state;
    file->state = torch;
    int64_t entry = torch_pickle_entry(torch->archive);
    const char *name = archive_name(torch->archive, entry);
    torch->root = xmemdup(name, strlen(name) - strlen(pickle_name));

    struct mapped_file bytes = {"", 0};
    int64_t order = find_entry(torch, "", "byteorder");
    if (order >= 0 && !archive_read(torch->archive, order, ENTRY_DESCRIPTION, &bytes, error))
        return false;
    torch->big_endian = bytes_start_with(bytes.data, bytes.size, "big");
    if (!archive_read(torch->archive, entry, ENTRY_DESCRIPTION, &bytes, error))
        return false;
    const struct pickle_value *root = pickle_read(&torch->pickles, &bytes, error);
    return root && contents_list(root, &file->tensors, &torch->leaves, error);
}

// The first pickle is one number, after the protocol and perhaps a frame.
bool torch_legacy_has_magic(const struct mapped_file *map) {
    static const char number[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    enum { FIRST_PICKLE = 24 };
    return bytes_start_with(map->data, map->size, "\x80") &&
           memmem(map->data, map->size < FIRST_PICKLE ? map->size : FIRST_PICKLE, number, strlen(number));
}

// Each storage is its count of elements and then those. Only the tensors say how large an element is.
static bool find_storages(struct torch_file *torch, const struct pickle_value *keys, struct mapped_file rest,
                          struct error *error) {
    struct strmap sizes = {.borrows_keys = true};
    struct storage storage;
    for (size_t i = 0; i < torch->pickles.values.len; i++)
        if (torch->pickles.values.items[i]->kind == PICKLE_PERSISTENT &&
            storage_from_id(torch->pickles.values.items[i], &storage, NULL))
            *strmap_at(&sizes, storage.key, strlen(storage.key)) = (int)dtype_size(storage.type);
    bool found = true;
    for (size_t i = 0; found && i < keys->items.len; i++) {
        const char *key = keys->items.items[i]->kind == PICKLE_STRING ? keys->items.items[i]->text : "";
        int size = strmap_get(&sizes, key, strlen(key));
        uint64_t count = 0;
        if (rest.size >= sizeof count)
            memcpy(&count, rest.data, sizeof count);
        count = le64toh(count);
        if (size < 0) {
            found = error_set(error, "its storage '%s' is damaged, or of an unsupported type", key);
        } else if (rest.size < sizeof count || count > (rest.size - sizeof count) / (size_t)size) {
            found = error_set(error, "it is cut off in its storage '%s'", key);
        } else {
            size_t len = sizeof count + count * (size_t)size;
            *strmap_at(&torch->keys, key, strlen(key)) = (int)torch->storages.len;
            vec_push(&torch->storages, (struct mapped_file){rest.data + sizeof count, len - sizeof count});
            rest = (struct mapped_file){rest.data + len, rest.size - len};
        }
    }
    strmap_release(&sizes);
    return found;
}

static bool list_legacy(struct tensor_file *file, struct error *error) {
    enum { MAGIC, VERSION, SYSTEM, ROOT, KEYS, PICKLES };
    struct torch_file *torch = file->state = xcalloc(1, sizeof *torch);
    struct mapped_file rest = file->map;
    const struct pickle_value *pickles[PICKLES];
    for (int i = 0; i < PICKLES; i++)
        if (!(pickles[i] = pickle_read(&torch->pickles, &rest, error)))
            return false;
    return contents_list(pickles[ROOT], &file->tensors, &torch->leaves, error) &&
           find_storages(torch, pickles[KEYS], rest, error);
}

static bool read_storage(struct torch_file *torch, const char *key, struct mapped_file *bytes,
                         struct error *error) {
    int64_t place =
        torch->archive ? find_entry(torch, "data/", key) : strmap_get(&torch->keys, key, strlen(key));
    if (place < 0)
        return error_set(error, "it is damaged: its storage '%s' is missing", key);
    if (torch->archive)
        return archive_read(torch->archive, place, ENTRY_ELEMENTS, bytes, error);
    *bytes = torch->storages.items[place];
    return true;
}

static void load_numbers(struct torch_file *torch, const struct pickle_value *leaf, struct tensor *tensor) {
    bool is_list = leaf->kind == PICKLE_LIST, has_float = false;
    size_t count = is_list ? leaf->items.len : 1;
    for (size_t i = 0; i < count; i++)
        has_float |= (is_list ? leaf->items.items[i] : leaf)->kind == PICKLE_FLOAT;
    void *elements = torch->copy = xcalloc(count, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        const struct pickle_value *number = is_list ? leaf->items.items[i] : leaf;
        if (has_float)
            ((double *)elements)[i] = number->kind == PICKLE_FLOAT ? number->real : (double)number->integer;
        else
            ((int64_t *)elements)[i] = number->integer;
    }
    *tensor = (struct tensor){.type = dtype_from_name(has_float ? "float64" : "int64", NULL),
                              .data = elements,
                              .shape = {is_list, {(int64_t)count}}};
    tensor_pack_strides(tensor, false);
}

static bool load_torch(struct tensor_file *file, size_t part, struct loaded_tensor *loaded,
                       struct error *error) {
    struct torch_file *torch = file->state;
    const struct pickle_value *leaf = torch->leaves.items[part];
    free(torch->copy);
    torch->copy = NULL;
    if (leaf->kind != PICKLE_CALL) {
        load_numbers(torch, leaf, &loaded->tensor);
        return true;
    }
    struct view view;
    struct mapped_file bytes = {0};
    if (!view_from_call(leaf, &view, error) || !read_storage(torch, view.storage.key, &bytes, error))
        return false;
    view.tensor.swapped = torch->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    if (!view_attach(&view, bytes, &torch->copy, error))
        return false;
    loaded->tensor = view.tensor;
    return true;
}

static void close_torch(void *state) {
    struct torch_file *torch = state;
    if (torch->archive)
        archive_close(torch->archive);
    free(torch->root);
    strmap_release(&torch->keys);
    vec_release(&torch->storages);
    pickles_release(&torch->pickles);
    vec_release(&torch->leaves);
    free(torch->copy);
    free(torch);
}

const struct tensor_format torch_zip_format = {list_zip, load_torch, close_torch, .keeps_order = true};
const struct tensor_format torch_legacy_format = {list_legacy, load_torch, close_torch, .keeps_order = true};
