#include "autodd/project_result.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "autodd/project.h"
#include "autodd/testers/local/mirror.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

bool project_result_exists(const char *output) {
    DIR *dir = opendir(output);
    bool found = false;
    for (struct dirent *entry; dir && !found && (entry = readdir(dir));)
        found = !str_equal(entry->d_name, ".") && !str_equal(entry->d_name, "..");
    if (dir)
        closedir(dir);
    return found;
}

bool project_result_may_go_to(const char *output, const char *shown, struct error *error) {
    char *note = path_join(output, PROJECT_NOTE);
    bool ok =
        !project_result_exists(output) || file_exists(note) ||
        error_set(error, "%s is neither empty nor an earlier result: choose another folder with -o", shown);
    free(note);
    return ok;
}

static struct mirror mirror_of(const struct reduction *reduction) {
    const struct scope *scope = &reduction->task->scope;
    return (struct mirror){&reduction->oracle.layout, scope->top, scope->result, .is_result = true};
}

char *project_result_path(const struct reduction *reduction, const char *real) {
    struct mirror mirror = mirror_of(reduction);
    return mirror_path(&mirror, real);
}

static const char *name_of(const struct reduction *reduction, const char *real) {
    const char *rest = real + strlen(reduction->task->scope.top);
    return rest + (*rest == '/');
}

const char *project_result_name(const struct reduction *reduction, size_t file) {
    return name_of(reduction, reduction->task->scope.files.items[file]);
}

void project_result_list_others(const struct reduction *reduction, struct strlist *names) {
    for (size_t i = 0; i < reduction->oracle.layout.needed.len; i++)
        strlist_add(names, name_of(reduction, reduction->oracle.layout.needed.items[i]));
}

static bool write_note(const struct reduction *reduction, const char *note, struct error *error) {
    char *path = path_join(reduction->task->output, PROJECT_NOTE);
    bool ok =
        dir_make_all(reduction->task->output, error) && file_write_atomic(path, note, strlen(note), error);
    free(path);
    return ok;
}

bool project_result_furnish(struct reduction *reduction, struct error *error) {
    struct mirror mirror = mirror_of(reduction);
    reduction_ask(reduction, ERRAND_FIND_NEEDS, reduction->task->candidate);
    return write_note(reduction, reduction->preamble, error) && mirror_make(&mirror, NULL, error);
}

bool project_result_write(const struct reduction *reduction, const struct candidate *candidate,
                          const char *note, struct error *error) {
    bool ok = !note || write_note(reduction, note, error);
    for (size_t i = 0; ok && i < candidate->files.len; i++) {
        const struct source *file = candidate->files.items[i];
        if (reduction->saved && reduction->saved->files.items[i]->hash == file->hash)
            continue;
        const char *real = reduction->task->scope.files.items[i];
        char *path = project_result_path(reduction, real);
        struct stat status;
        ok = file_write_atomic(path, file->text, file->len, error);
        if (ok && stat(real, &status) == 0)
            chmod(path, (status.st_mode & 0777) | S_IWUSR);
        free(path);
    }
    return ok;
}

void project_result_trim(struct reduction *reduction) {
    const struct strlist *hidden = &reduction->oracle.layout.hidden;
    size_t first = hidden->len;
    reduction_ask(reduction, ERRAND_FIND_NEEDS, reduction->saved);
    for (size_t i = first; i < hidden->len; i++) {
        char *path = project_result_path(reduction, hidden->items[i]);
        if (unlink(path) != 0)
            dir_remove_tree(path);
        free(path);
    }
}
