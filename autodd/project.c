#include "autodd/project.h"

#include <dirent.h>
#include <sys/stat.h>

#include "autodd/headers.h"
#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/table.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

#define PATH_ENDS " \t\n,:;&|<>()\"'"

enum { MAX_FILES = 2000 };

bool project_is_meant(const struct options *options) {
    return options->inputs.len > 1 || dir_exists(options->input);
}

char *project_default_output(const char *first_input) {
    if (!dir_exists(first_input))
        return path_with_extension(first_input, ".min");
    char *real = file_resolve(first_input), *here = file_resolve("."), *beside = xformat("%s.min", real);
    char *output = path_relative(beside, here);
    free(beside);
    free(here);
    free(real);
    return output;
}

static bool holds(const char *dir, const char *name) {
    char *path = path_join(dir, name);
    bool found = file_exists(path);
    free(path);
    return found;
}

// Build trees, virtual environments and earlier results hold no sources of the user's.
static bool is_foreign(const char *path) {
    const char *name = path_basename(path);
    return name[0] == '.' || strstr(name, ".min.") || str_equal(name, "CMakeFiles") || is_build_tree(path) ||
           holds(path, "pyvenv.cfg") || holds(path, "conda-meta") || holds(path, PROJECT_NOTE);
}

static void add_file(struct scope *scope, const char *path) {
    if (!strlist_contains(&scope->files, path))
        strlist_add(&scope->files, path);
}

static void add_folder(struct scope *scope, const char *dir, const char *test_script) {
    struct dirent **names;
    int count = scandir(dir, &names, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = path_join(dir, names[i]->d_name);
        struct stat status;
        if (scope->files.len <= MAX_FILES && !is_foreign(path) && lstat(path, &status) == 0) {
            if (S_ISDIR(status.st_mode))
                add_folder(scope, path, test_script);
            else if (S_ISREG(status.st_mode) && language_of_path(path) && !file_is_same(path, test_script))
                add_file(scope, path);
        }
        free(path);
        free(names[i]);
    }
    if (count >= 0)
        free(names);
}

static bool is_named_in(const struct strlist *words, const char *file) {
    bool named = false;
    for (size_t i = 0; i < words->len && !named; i++) {
        struct strlist parts = {0};
        strlist_add(&parts, words->items[i]);
        strlist_split_shell(&parts, words->items[i], NULL);
        for (size_t j = 0; j < parts.len; j++)
            named |= str_equal(path_basename(parts.items[j]), path_basename(file)) &&
                     file_is_same(parts.items[j], file);
        strlist_release(&parts);
    }
    return named;
}

// The CUDA reader takes later files to be included by earlier ones.
static void put_in_order(struct strlist *files, const struct strlist *words) {
    struct strlist groups[3] = {0};
    for (size_t i = 0; i < files->len; i++)
        strlist_add(&groups[cuda_is_header(files->items[i])                ? 2
                            : words && is_named_in(words, files->items[i]) ? 0
                                                                           : 1],
                    files->items[i]);
    strlist_release(files);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        strlist_add_all(files, &groups[i]);
        strlist_release(&groups[i]);
    }
}

bool project_list_files(struct scope *scope, const struct options *options, struct error *error) {
    for (size_t i = 0; i < options->inputs.len; i++) {
        const char *input = options->inputs.items[i];
        if (!file_exists(input))
            return error_set(error, "there is no file or folder %s; a command or flags go after --", input);
        char *path = dir_exists(input) ? file_resolve(input) : file_place(input);
        size_t before = scope->files.len;
        if (dir_exists(input))
            add_folder(scope, path, options->test_script);
        else
            add_file(scope, path);
        free(path);
        if (scope->files.len > MAX_FILES)
            return error_set(error, "there are more than the limit of %d files: name fewer", MAX_FILES);
        if (!before && !scope->files.len)
            return error_set(error,
                             "%s holds no file in a language that autodd knows; other files have to be named",
                             input);
    }
    put_in_order(&scope->files, dir_exists(options->input) ? &options->after_dashes : NULL);
    return true;
}

static bool names_a_compiler(const struct strlist *words) {
    for (size_t i = 0; i < words->len; i++)
        if (compiler_named(words->items[i]))
            return true;
    return words->len && words->items[0][0] == '-';
}

static bool add_build_command(const char *given, struct strlist *words, struct error *error) {
    char *dir = dir_exists(given) ? xstrdup(given) : path_dirname(given);
    strlist_split_shell(words, "cmake --build", NULL);
    strlist_add_owned(words, dir);
    return is_build_tree(dir) || error_set(error,
                                           "for several files, --project takes a CMake build tree, which %s "
                                           "is not: give the build command after --",
                                           dir);
}

bool project_command_words(const struct options *options, struct strlist *words, struct error *error) {
    if (options->project && !add_build_command(options->project, words, error))
        return false;
    bool hole_is_folder = dir_exists(options->input) && !names_a_compiler(&options->after_dashes);
    for (size_t i = 0; i < options->after_dashes.len; i++) {
        const char *word = options->after_dashes.items[i];
        struct strbuf folder = {0};
        if (strpbrk(word, " \t\n"))
            strbuf_add_shell_word(&folder, options->input);
        else
            strbuf_add_str(&folder, options->input);
        strlist_add_owned(words, hole_is_folder ? str_replace_all(word, "{}", folder.data) : xstrdup(word));
        strbuf_release(&folder);
    }
    return true;
}

static void widen(char **top, const char *path) {
    while (!path_is_within(path, *top)) {
        char *parent = path_dirname(*top);
        free(*top);
        *top = parent;
    }
}

// A compiler that was told of some of a folder's files gets no others.
static void add_sources(struct task *task, const struct options *options, const struct strlist *included) {
    const struct strlist *files = &task->scope.files;
    if (!command_is_compiler(&task->command) ||
        (dir_exists(options->input) && is_named_in(&options->after_dashes, files->items[0])))
        return;
    for (size_t i = 1; i < files->len; i++) {
        const char *file = files->items[i];
        if (language_of_path(file) == &cuda_language && !cuda_is_header(file) &&
            !strlist_contains(included, file) && !is_named_in(&task->command.words, file))
            strlist_add_owned(&task->command.words, path_relative(file, task->folder));
    }
}

void project_complete(struct task *task, const struct options *options) {
    struct scope *scope = &task->scope;
    struct strlist included = {0};
    headers_list_own(scope, &task->command, &included);
    add_sources(task, options, &included);
    for (size_t i = 0; i < included.len; i++) {
        const struct build_tree *tree = build_tree_around(&scope->trees, included.items[i]);
        if (!tree || str_equal(tree->build.real, tree->source.real)) // or the build makes it
            add_file(scope, included.items[i]);
    }
    strlist_release(&included);
    scope->top = xstrdup(task->folder);
    for (size_t i = 0; i < scope->files.len; i++)
        widen(&scope->top, scope->files.items[i]);
    for (size_t i = 0; i < scope->trees.len; i++) {
        widen(&scope->top, scope->trees.items[i].build.real);
        widen(&scope->top, scope->trees.items[i].source.real);
    }
}

static bool leads_into(const struct scope *scope, const char *real) {
    bool leads = build_tree_around(&scope->trees, real);
    for (size_t i = 0; scope->top && path_is_within(real, scope->top) && i < scope->files.len; i++)
        leads |= path_is_within(scope->files.items[i], real);
    return leads && !str_equal(real, "/");
}

static char *localize(const struct scope *scope, const char *word, const char *here) {
    struct strbuf out = {0};
    for (const char *at = word; *at;) {
        if (*at != '/' || !path_starts_at(word, at)) {
            strbuf_add_char(&out, *at++);
            continue;
        }
        char *path = xmemdup(at, file_exists(at) ? strlen(at) : strcspn(at, PATH_ENDS));
        char *real = dir_exists(path) ? file_resolve(path) : file_place(path),
             *way = path_relative(real, here);
        strbuf_add_str(&out, !leads_into(scope, real) ? path : *way ? way : ".");
        at += strlen(path);
        free(way);
        free(real);
        free(path);
    }
    return strbuf_detach(&out);
}

void scope_localize_command(const struct scope *scope, struct command *command) {
    char *here = file_resolve(".");
    for (size_t i = 1; i < command->words.len; i++) {
        char *word = command->words.items[i];
        command->words.items[i] = localize(scope, word, here);
        free(word);
    }
    free(here);
}
