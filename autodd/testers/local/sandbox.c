#include "autodd/testers/local/sandbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

// nvcc passes paths through a shell, and splits some options at commas.
#define AWKWARD_CHARS "\"$`\\,\n"

enum {
    MAX_LINKS_ABOVE = 2000, // in each folder above the working one
    MAX_COPIED_ENTRIES = 4000,
    MAX_COPIED_FILE = 1 << 20,
    MAX_COPIED_BYTES = 32 << 20,
};

static char *tamed(const char *path) {
    char *copy = xstrdup(path);
    for (char *at = copy; (at = strpbrk(at, AWKWARD_CHARS));)
        *at = '_';
    return copy;
}

// Whether `path` is `dir` or lies below it.
static bool is_within(const char *path, const char *dir) {
    return str_equal(path, dir) || path_is_inside(path, dir);
}

// Only compilers get tame names: other commands may spell out the real one.
static char *name_inside(const struct sandbox_layout *layout, const char *path) {
    return layout->style == SANDBOX_LINKS ? tamed(path) : xstrdup(path);
}

bool sandbox_layout_init(struct sandbox_layout *layout, enum sandbox_style style, const char *input,
                         const char *name, struct error *error) {
    *layout = (struct sandbox_layout){.style = style, .work_dir = realpath(".", NULL)};
    char *dir = path_dirname(input), *real_dir = realpath(dir, NULL);
    bool ok = real_dir && layout->work_dir;
    if (ok) {
        bool moved = style == SANDBOX_EMPTY && !is_within(real_dir, layout->work_dir);
        layout->input = path_join(moved ? layout->work_dir : real_dir, name);
        char *relative = path_relative(layout->input, layout->work_dir);
        layout->file = name_inside(layout, relative);
        free(relative);
    } else {
        error_set_errno(error, "cannot find the folder %s", real_dir ? "." : dir);
    }
    free(real_dir);
    free(dir);
    return ok;
}

void sandbox_layout_release(struct sandbox_layout *layout) {
    free(layout->work_dir);
    free(layout->input);
    free(layout->file);
    strlist_release(&layout->outputs);
}

struct builder {
    const struct sandbox_layout *layout;
    const char *root;
    struct strlist folders; // real paths of the folders to mirror, breadth first
    size_t entries, copied_bytes;
};

static char *mirror_path(const struct builder *builder, const char *real) {
    char *inside = name_inside(builder->layout, real), *path = xformat("%s%s", builder->root, inside);
    free(inside);
    return path;
}

static bool has_extension_among(const char *name, const char *list) {
    char *padded = xformat(" %s ", path_extension(name));
    bool found = strstr(list, padded);
    free(padded);
    return found;
}

// Keeps the time too, which make looks at.
static bool copy_file(const char *from, const char *to, const struct stat *status) {
    struct strbuf text = {0};
    bool ok = file_read(from, &text, NULL) && file_write(to, strbuf_text(&text), text.len, NULL) &&
              chmod(to, status->st_mode & 0777) == 0 &&
              utimensat(AT_FDCWD, to, (struct timespec[]){status->st_atim, status->st_mtim}, 0) == 0;
    strbuf_release(&text);
    return ok;
}

// Shields an entry from a command that may write to it. False means that it is to be linked.
static bool shield(struct builder *builder, const char *real, const char *mirror) {
    const char *name = path_basename(real);
    struct stat status;
    if (lstat(real, &status) != 0)
        return false;
    if (S_ISDIR(status.st_mode)) {
        if (name[0] == '.' || builder->entries > MAX_COPIED_ENTRIES || is_within(builder->root, real))
            return false;
        strlist_add(&builder->folders, real);
        return true;
    }
    if (strlist_contains(&builder->layout->outputs, name))
        return true;
    // A copy of a header would defeat #pragma once where it is also reached by an absolute path.
    if (!S_ISREG(status.st_mode) || has_extension_among(name, " .h .hh .hpp .hxx .cuh .inl .inc ") ||
        status.st_size > MAX_COPIED_FILE || builder->copied_bytes > MAX_COPIED_BYTES)
        return false;
    builder->copied_bytes += (size_t)status.st_size;
    return copy_file(real, mirror, &status);
}

static bool mirror_folder(struct builder *builder, const char *real_dir, struct sandbox *sandbox,
                          struct error *error) {
    const struct sandbox_layout *layout = builder->layout;
    char *mirror_dir = mirror_path(builder, real_dir), *input_dir = path_dirname(layout->input);
    bool ok = dir_make_all(mirror_dir, error);
    bool inner = is_within(real_dir, layout->work_dir) || str_equal(real_dir, input_dir);
    if (inner)
        strlist_add(&sandbox->swept, mirror_dir);
    DIR *dir = ok ? opendir(real_dir) : NULL;
    size_t count = 0;
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        char *real = path_join(real_dir, entry->d_name), *mirror = path_join(mirror_dir, entry->d_name);
        if (is_within(layout->work_dir, real) || is_within(input_dir, real)) {
            strlist_add(&builder->folders, real);
            char *name = name_inside(layout, entry->d_name);
            if (!str_equal(name, entry->d_name) && symlink(name, mirror) != 0)
                ok = error_set_errno(error, "cannot make %s", mirror);
            free(name);
        } else if (layout->style != SANDBOX_EMPTY && !str_equal(entry->d_name, ".") &&
                   !str_equal(entry->d_name, "..") && !str_equal(real, layout->input) &&
                   !str_equal(entry->d_name, SANDBOX_SCRATCH) && (inner || count++ < MAX_LINKS_ABOVE)) {
            builder->entries += inner;
            bool done = inner && layout->style == SANDBOX_COPY && shield(builder, real, mirror);
            if (!done && symlink(real, mirror) != 0 && errno != EEXIST)
                ok = error_set_errno(error, "cannot make %s", mirror);
        }
        free(mirror);
        free(real);
    }
    if (dir)
        closedir(dir);
    free(input_dir);
    free(mirror_dir);
    return ok;
}

static int compare_inodes(const void *left, const void *right) {
    ino_t a = *(const ino_t *)left, b = *(const ino_t *)right;
    return (a > b) - (a < b);
}

// Takes stock of the swept folders, or removes what was not in stock.
static void go_through(struct sandbox *sandbox, bool taking_stock) {
    for (size_t i = 0; i < sandbox->swept.len; i++) {
        DIR *dir = opendir(sandbox->swept.items[i]);
        for (struct dirent *entry; dir && (entry = readdir(dir));) {
            if (taking_stock) {
                vec_push(&sandbox->furniture, entry->d_ino);
            } else if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, "..") &&
                       !bsearch(&entry->d_ino, sandbox->furniture.items, sandbox->furniture.len,
                                sizeof(ino_t), compare_inodes)) {
                char *path = path_join(sandbox->swept.items[i], entry->d_name);
                if (unlink(path) != 0)
                    dir_remove_tree(path);
                free(path);
            }
        }
        if (dir)
            closedir(dir);
    }
}

bool sandbox_create(struct sandbox *sandbox, const struct sandbox_layout *layout, const char *root,
                    struct error *error) {
    struct builder builder = {.layout = layout, .root = root};
    *sandbox = (struct sandbox){
        .root = xstrdup(root),
        .work_dir = mirror_path(&builder, layout->work_dir),
        .file = mirror_path(&builder, layout->input),
    };
    sandbox->scratch = path_join(sandbox->work_dir, SANDBOX_SCRATCH);
    char *file_dir = path_dirname(sandbox->file);
    bool ok = dir_make_all(sandbox->scratch, error) && dir_make_all(file_dir, error);
    free(file_dir);
    strlist_add(&builder.folders, "/");
    for (size_t i = 0; ok && i < builder.folders.len; i++)
        ok = mirror_folder(&builder, builder.folders.items[i], sandbox, error);
    strlist_release(&builder.folders);
    if (!strlist_contains(&sandbox->swept, sandbox->work_dir)) // when a folder above it cannot be listed
        strlist_add(&sandbox->swept, sandbox->work_dir);
    strlist_add(&sandbox->swept, sandbox->scratch);
    go_through(sandbox, true);
    vec_sort(&sandbox->furniture, compare_inodes);
    return ok;
}

bool sandbox_prepare(struct sandbox *sandbox, const char *text, size_t len, struct error *error) {
    go_through(sandbox, false);
    unlink(sandbox->file); // never write through a link
    return dir_make_all(sandbox->scratch, error) && file_write(sandbox->file, text, len, error);
}

void sandbox_release(struct sandbox *sandbox) {
    free(sandbox->root);
    free(sandbox->work_dir);
    free(sandbox->file);
    free(sandbox->scratch);
    strlist_release(&sandbox->swept);
    vec_release(&sandbox->furniture);
}
