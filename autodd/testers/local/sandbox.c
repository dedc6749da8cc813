#include "autodd/testers/local/sandbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "autodd/testers/local/mirror.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

static struct mirror mirror_of(const struct sandbox *sandbox) {
    return (struct mirror){sandbox->layout, "/", .to = sandbox->root};
}

char *sandbox_path(const struct sandbox *sandbox, const char *real) {
    struct mirror mirror = mirror_of(sandbox);
    return mirror_path(&mirror, real);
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
    *sandbox = (struct sandbox){.layout = layout, .root = xstrdup(root)};
    sandbox->work_dir = sandbox_path(sandbox, layout->work_dir);
    sandbox->file = sandbox_path(sandbox, layout->input);
    sandbox->scratch = path_join(sandbox->work_dir, SANDBOX_SCRATCH);
    struct mirror mirror = mirror_of(sandbox);
    bool ok = dir_make_all(sandbox->scratch, error) && mirror_make(&mirror, &sandbox->swept, error);
    // When a folder above it cannot be listed.
    if (!strlist_contains(&sandbox->swept, sandbox->work_dir) &&
        !build_tree_around(&layout->scope->trees, layout->work_dir))
        strlist_add(&sandbox->swept, sandbox->work_dir);
    strlist_add(&sandbox->swept, sandbox->scratch);
    go_through(sandbox, true);
    vec_sort(&sandbox->furniture, compare_inodes);
    return ok;
}

// The sweep has taken the file, and an unchanged one comes back with the time that it had.
static bool stage_file(struct sandbox *sandbox, size_t index, const struct source *file, bool only_changes,
                       struct error *error) {
    char *path = sandbox_path(sandbox, sandbox->layout->inputs.items[index]);
    struct staged_file *staged = &sandbox->staged.items[index];
    struct stat status;
    unlink(path); // never write through a link
    bool ok = file_write(path, file->text, file->len, error);
    if (ok && only_changes && staged->hash == file->hash)
        utimensat(AT_FDCWD, path, (struct timespec[]){staged->time, staged->time}, 0);
    else if (ok && stat(path, &status) == 0)
        *staged = (struct staged_file){file->hash, status.st_mtim};
    free(path);
    return ok;
}

bool sandbox_prepare(struct sandbox *sandbox, const struct candidate *candidate, bool only_changes,
                     struct error *error) {
    go_through(sandbox, false);
    while (sandbox->staged.len < candidate->files.len)
        vec_push(&sandbox->staged, (struct staged_file){0});
    bool ok = dir_make_all(sandbox->scratch, error);
    for (size_t i = 0; ok && i < candidate->files.len; i++)
        ok = stage_file(sandbox, i, candidate->files.items[i], only_changes && sandbox->is_built, error);
    sandbox->is_built = false;
    return ok;
}

void sandbox_release(struct sandbox *sandbox) {
    free(sandbox->root);
    free(sandbox->work_dir);
    free(sandbox->file);
    free(sandbox->scratch);
    strlist_release(&sandbox->swept);
    vec_release(&sandbox->furniture);
    vec_release(&sandbox->staged);
}
