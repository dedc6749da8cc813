// A folder as one file of tensors. A tensor is named by its file's path without the extension, so that two
// folders need not use the same formats. Only one of the files is open at a time.
#include <fts.h>
#include <sys/stat.h>

#include "assert_close/files/formats.h"
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/path.h"
#include "common/base/str.h"

struct member {
    char *path;
    const char *relative; // in `path`
    char *stem;
    struct timespec written;
};

struct place {
    size_t member, tensor;
};

struct folder {
    VEC(struct member) members;
    VEC(struct place) places; // by part
    struct tensor_file open;
};

static int compare_stems(const void *a, const void *b) {
    const struct member *x = a, *y = b;
    int order = strverscmp(x->stem, y->stem);
    return order ? order : strcmp(x->path, y->path);
}

static int compare_times(const void *a, const void *b) {
    const struct timespec *x = &((const struct member *)a)->written,
                          *y = &((const struct member *)b)->written;
    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? -1 : 1;
    return x->tv_nsec != y->tv_nsec ? (x->tv_nsec < y->tv_nsec ? -1 : 1) : compare_stems(a, b);
}

// "layer.3" has no extension.
static char *stem_of(const char *relative) {
    const char *extension = path_extension(relative);
    bool is_number = *extension && char_is_digit(extension[1]);
    return xmemdup(relative, is_number ? strlen(relative) : (size_t)(extension - relative));
}

static bool add_member(struct folder *folder, const char *root, const FTSENT *entry, struct error *error) {
    struct member member = {xstrdup(entry->fts_path), .written = entry->fts_statp->st_mtim};
    member.relative = member.path + strlen(root) - str_ends_with(root, "/");
    member.relative += strspn(member.relative, "/");
    member.stem = stem_of(member.relative);
    vec_push(&folder->members, member);
    return claim_input(member.path, error); // it may be a link out of the folder
}

static bool find_members(struct tensor_file *file, struct folder *folder, struct error *error) {
    FTS *tree = fts_open((char *[]){(char *)file->path, NULL}, FTS_LOGICAL, NULL);
    bool readable = tree || error_set_errno(error, "cannot read it");
    struct strlist left_out = {0};
    for (FTSENT *entry; readable && (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        if (entry->fts_level && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
            readable = error_set(error, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if (kind == FTS_SLNONE || (kind == FTS_F && tensor_file_is_one(entry->fts_path, &file->options)))
            readable = add_member(folder, file->path, entry, error);
        else if (kind == FTS_F)
            strlist_add(&left_out, entry->fts_path);
    }
    if (left_out.len == 1)
        cli_warning("%s is no file of tensors, and is left out", left_out.items[0]);
    else if (left_out.len)
        cli_warning("%s and %zu more are no files of tensors, and are left out", left_out.items[0],
                    left_out.len - 1);
    strlist_release(&left_out);
    if (tree)
        fts_close(tree);
    return readable;
}

static bool open_member(struct tensor_file *file, size_t index, struct error *error) {
    struct folder *folder = file->state;
    const char *path = folder->members.items[index].path;
    if (folder->open.path == path)
        return true;
    tensor_file_close(&folder->open);
    if (tensor_file_open(&folder->open, path, file->options, error))
        return true;
    tensor_file_close(&folder->open);
    return false;
}

static void list_member(struct tensor_file *file, size_t index, bool shares_stem) {
    struct folder *folder = file->state;
    const struct member *member = &folder->members.items[index];
    const char *prefix = shares_stem ? member->relative : member->stem;
    const named_tensor_vec *inner = &folder->open.tensors;
    struct error error;
    if (!open_member(file, index, &error))
        vec_push(&file->tensors, (struct named_tensor){xstrdup(prefix), .problem = xstrdup(error.message)});
    for (size_t i = 0; i < inner->len; i++) {
        const char *name = inner->items[i].name;
        vec_push(
            &file->tensors,
            (struct named_tensor){.name = name ? xformat("%s.%s", prefix, name) : xstrdup(prefix),
                                  .alias = inner->len > 1 ? NULL : xstrdup(name ? prefix : member->relative),
                                  .is_plain = inner->items[i].is_plain,
                                  .part = folder->places.len});
        vec_push(&folder->places, (struct place){index, i});
    }
}

static bool list_folder(struct tensor_file *file, struct error *error) {
    struct folder *folder = file->state = xcalloc(1, sizeof *folder);
    if (!find_members(file, folder, error))
        return false;
    vec_sort(&folder->members, file->options.order == ORDER_STORED ? compare_times : compare_stems);
    struct strmap repeats = {.borrows_keys = true};
    const struct member *members = folder->members.items;
    for (size_t i = 0; i < folder->members.len; i++)
        ++*strmap_at(&repeats, members[i].stem, strlen(members[i].stem));
    for (size_t i = 0; i < folder->members.len; i++)
        list_member(file, i, strmap_get(&repeats, members[i].stem, strlen(members[i].stem)) > 0);
    strmap_release(&repeats);
    return true;
}

static bool load_from_folder(struct tensor_file *file, size_t part, struct loaded_tensor *loaded,
                             struct error *error) {
    struct folder *folder = file->state;
    struct place place = folder->places.items[part];
    if (!open_member(file, place.member, error))
        return false;
    if (place.tensor >= folder->open.tensors.len)
        return error_set(error, "%s changed while the folder was read", folder->open.path);
    return tensor_file_load(&folder->open, &folder->open.tensors.items[place.tensor], loaded, error);
}

static void close_folder(void *state) {
    struct folder *folder = state;
    tensor_file_close(&folder->open);
    for (size_t i = 0; i < folder->members.len; i++) {
        free(folder->members.items[i].path);
        free(folder->members.items[i].stem);
    }
    vec_release(&folder->members);
    vec_release(&folder->places);
    free(folder);
}

const struct tensor_format folder_format = {list_folder, load_from_folder, close_folder, .takes_shape = true,
                                            .takes_offset = true};
