#include "autodd/testers/local/mirror.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/compiler.h"

enum {
    MAX_LINKS_ABOVE = 2000, // in each folder above the working one
    MAX_COPIED_ENTRIES = 4000,
    MAX_COPIED_FILE = 1 << 20,
    MAX_COPIED_BYTES = 32 << 20,
    MAX_COPIED_PRODUCTS = 1 << 30, // of a build tree; the build makes the rest again
};

struct builder {
    const struct mirror *mirror;
    const struct sandbox_layout *layout;
    struct strlist folders; // real paths of the folders to mirror, breadth first
    size_t entries, copied_bytes, copied_products;
};

static char *spell(const struct mirror *mirror, const char *path) {
    return mirror->is_result ? xstrdup(path) : sandbox_layout_spell(mirror->layout, path);
}

char *mirror_path(const struct mirror *mirror, const char *real) {
    char *inside = spell(mirror, real + (str_equal(mirror->from, "/") ? 0 : strlen(mirror->from)));
    char *path = xformat("%s%s", mirror->to, inside);
    free(inside);
    return path;
}

// Keeps the time too, which make looks at.
static bool write_copy(const char *to, const struct strbuf *text, const struct stat *status) {
    return file_write(to, strbuf_text(text), text->len, NULL) && chmod(to, status->st_mode & 0777) == 0 &&
           utimensat(AT_FDCWD, to, (struct timespec[]){status->st_atim, status->st_mtim}, 0) == 0;
}

static bool copy_from_tree(struct builder *builder, const struct build_tree *tree, const char *real,
                           const char *copy, const struct stat *status) {
    struct mapped_file file;
    if (!file_map(real, &file, NULL))
        return false;
    bool is_product = memchr(file.data, 0, file.size);
    builder->copied_products += is_product ? file.size : 0;
    bool left_out = is_product && builder->copied_products > MAX_COPIED_PRODUCTS;
    struct strbuf text = {0};
    strbuf_add(&text, file.data, left_out ? 0 : file.size);
    file_unmap(&file);
    char *build = mirror_path(builder->mirror, tree->build.real),
         *source = mirror_path(builder->mirror, tree->source.real);
    if (!is_product)
        build_tree_relocate(tree, build, source, &text);
    bool ok = left_out || write_copy(copy, &text, status);
    free(source);
    free(build);
    strbuf_release(&text);
    return ok;
}

// Shields an entry from a command that may write to it. False means that it is to be linked.
static bool shield(struct builder *builder, const char *real, const char *copy) {
    const char *name = path_basename(real);
    const struct build_tree *tree = build_tree_around(&builder->layout->scope->trees, real);
    struct stat status;
    if (lstat(real, &status) != 0)
        return false;
    builder->entries += !tree;
    if (S_ISDIR(status.st_mode)) {
        if (name[0] == '.' || (!tree && builder->entries > MAX_COPIED_ENTRIES) ||
            path_is_within(builder->mirror->to, real))
            return false;
        strlist_add(&builder->folders, real);
        return true;
    }
    if (strlist_contains(&builder->layout->outputs, name) || file_exists(copy))
        return true;
    if (!S_ISREG(status.st_mode))
        return false;
    if (tree)
        return copy_from_tree(builder, tree, real, copy, &status);
    // A copy of a header would defeat #pragma once where it is also reached by an absolute path.
    if ((!builder->mirror->is_result && path_extension_is_among(name, HEADER_EXTENSIONS)) ||
        status.st_size > MAX_COPIED_FILE || builder->copied_bytes > MAX_COPIED_BYTES)
        return false;
    builder->copied_bytes += (size_t)status.st_size;
    struct strbuf text = {0};
    bool ok = file_read(real, &text, NULL) && write_copy(copy, &text, &status);
    strbuf_release(&text);
    return ok;
}

bool mirror_leaves_out(const struct sandbox_layout *layout, const char *real) {
    const char *name = path_basename(real);
    return layout->style == SANDBOX_EMPTY || str_equal(name, ".") || str_equal(name, "..") ||
           str_starts_with(name, SANDBOX_SCRATCH) || strlist_contains(&layout->inputs, real) ||
           strlist_contains(&layout->hidden, real);
}

static bool make_link(const char *target, const char *path, struct error *error) {
    return symlink(target, path) == 0 || errno == EEXIST || error_set_errno(error, "cannot make %s", path);
}

static bool mirror_folder(struct builder *builder, const char *real_dir, struct strlist *writable,
                          struct error *error) {
    const struct sandbox_layout *layout = builder->layout;
    char *copy_dir = mirror_path(builder->mirror, real_dir);
    bool ok = dir_make_all(copy_dir, error), in_tree = build_tree_around(&layout->scope->trees, real_dir);
    bool inner = builder->mirror->is_result || in_tree || path_is_within(real_dir, layout->work_dir) ||
                 strlist_contains(&layout->folders, real_dir);
    bool copies = inner && (builder->mirror->is_result || layout->style == SANDBOX_COPY);
    if (inner && !in_tree && writable)
        strlist_add(writable, copy_dir);
    DIR *dir = ok ? opendir(real_dir) : NULL;
    size_t count = 0;
    for (struct dirent *entry; ok && dir && (entry = readdir(dir));) {
        char *real = path_join(real_dir, entry->d_name), *copy = path_join(copy_dir, entry->d_name);
        if (sandbox_layout_leads_through(layout, real)) {
            strlist_add(&builder->folders, real);
            char *name = spell(builder->mirror, entry->d_name);
            ok = str_equal(name, entry->d_name) || make_link(name, copy, error);
            free(name);
        } else if (!mirror_leaves_out(layout, real) && (inner || count++ < MAX_LINKS_ABOVE)) {
            ok = (copies && shield(builder, real, copy)) || make_link(real, copy, error);
        }
        free(copy);
        free(real);
    }
    if (dir)
        closedir(dir);
    free(copy_dir);
    return ok;
}

bool mirror_make(const struct mirror *mirror, struct strlist *writable, struct error *error) {
    struct builder builder = {.mirror = mirror, .layout = mirror->layout};
    bool ok = true;
    // A folder above these may be one that cannot be listed.
    for (size_t i = 0; ok && i < mirror->layout->folders.len; i++) {
        char *dir = mirror_path(mirror, mirror->layout->folders.items[i]);
        ok = dir_make_all(dir, error);
        free(dir);
    }
    strlist_add(&builder.folders, mirror->from);
    for (size_t i = 0; ok && i < builder.folders.len; i++)
        ok = mirror_folder(&builder, builder.folders.items[i], writable, error);
    strlist_release(&builder.folders);
    return ok;
}
