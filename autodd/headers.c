#include "autodd/headers.h"

#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/finish.h"
#include "autodd/languages/table.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/base/strmap.h"

#define INCLUDE_LINE "^(?:\\xef\\xbb\\xbf)?[ \\t]*#[ \\t]*include[ \\t]*([\"<])([^\">\\n]+)"

enum { MAX_HEADERS = 2000 };

struct gathering {
    struct candidate *files;
    struct strlist search_dirs;
    size_t quote_dirs;        // the first of those serve only #include "..."
    struct strlist own_roots; // each with a final slash
    struct regex *library;
};

static void add_own_root(struct gathering *gathering, const char *dir) {
    char *real = realpath(dir, NULL);
    if (real && !str_equal(real, "/"))
        strlist_add_owned(&gathering->own_roots, xformat("%s/", real));
    free(real);
}

// The working folder, the file's folder and the repository around it.
static void find_own_roots(struct gathering *gathering, const char *file) {
    char *dir = path_dirname(file);
    add_own_root(gathering, ".");
    add_own_root(gathering, dir);
    for (char *slash = strchr(dir, '\0'); slash && slash != dir; slash = strrchr(dir, '/')) {
        *slash = '\0';
        char *git = path_join(dir, ".git");
        bool is_top = file_exists(git);
        free(git);
        if (is_top) {
            add_own_root(gathering, dir);
            break;
        }
    }
    free(dir);
}

static char *resolve(const struct gathering *gathering, const char *includer, const char *name, bool quoted) {
    char *beside = path_dirname(includer), *found = NULL;
    for (size_t i = quoted ? 0 : 1 + gathering->quote_dirs; i <= gathering->search_dirs.len && !found; i++) {
        char *path = path_join(i ? gathering->search_dirs.items[i - 1] : beside, name);
        found = dir_exists(path) ? NULL : realpath(path, NULL);
        free(path);
    }
    free(beside);
    return found;
}

static bool is_own(const struct gathering *gathering, const char *path, const char *name, bool quoted) {
    bool inside = false;
    for (size_t i = 0; i < gathering->own_roots.len; i++)
        inside |= str_starts_with(path, gathering->own_roots.items[i]);
    return !regex_matches(gathering->library, name) &&
           (inside || (quoted && !str_starts_with(path, "/usr/")));
}

static void add_header(struct gathering *gathering, const char *path) {
    for (size_t i = 0; i < gathering->files->files.len; i++)
        if (str_equal(gathering->files->files.items[i]->name, path))
            return;
    struct strbuf text = {0};
    if (file_read(path, &text, NULL) && source_check(strbuf_text(&text), text.len, NULL))
        candidate_add_file(gathering->files, &cuda_language, path, strbuf_text(&text), text.len);
    strbuf_release(&text);
}

static void add_search_dirs(struct gathering *gathering, const struct command *command) {
    struct compiler_command meaning = command_meaning(command);
    compiler_command_header_dirs(&meaning, ROLE_QUOTE_DIR, &gathering->search_dirs);
    gathering->quote_dirs = gathering->search_dirs.len;
    compiler_command_header_dirs(&meaning, ROLE_INCLUDE_DIR, &gathering->search_dirs);
    compiler_command_release(&meaning);
}

// Adds the own headers that the files include. `included`, unless NULL, gets the names of all such.
static void gather(struct candidate *files, const struct command *command, const build_trees *trees,
                   struct strlist *included) {
    struct gathering gathering = {
        .files = files,
        // Libraries are often kept inside a project.
        .library =
            regex_compile("^(cutlass|cute|thrust|cub|cuda|nv|Eigen|boost|torch|ATen|c10|pybind11)/", NULL),
    };
    struct regex *include = regex_compile(INCLUDE_LINE, NULL);
    add_search_dirs(&gathering, command);
    // A build tree keeps its include paths to itself, but these are the usual ones.
    for (size_t i = 0; i < trees->len; i++) {
        strlist_add_owned(&gathering.search_dirs, path_join(trees->items[i].source.real, "include"));
        strlist_add(&gathering.search_dirs, trees->items[i].source.real);
    }
    find_own_roots(&gathering, files->files.items[0]->name);
    for (size_t i = 0; i < gathering.files->files.len && i < MAX_HEADERS; i++) {
        const struct source *file = gathering.files->files.items[i];
        struct regex_span groups[3];
        for (size_t at = 0;
             regex_search_from(include, file->text, file->len, at, groups, COUNT_OF(groups));) {
            at = (size_t)(groups[0].start - file->text) + groups[0].len;
            bool quoted = *groups[1].start == '"';
            char *name = xmemdup(groups[2].start, groups[2].len),
                 *path = resolve(&gathering, file->name, name, quoted);
            bool own = path && is_own(&gathering, path, name, quoted);
            if (own)
                add_header(&gathering, path);
            if (own && included && !strlist_contains(included, path))
                strlist_add(included, path);
            free(path);
            free(name);
        }
    }
    regex_free(include);
    regex_free(gathering.library);
    strlist_release(&gathering.search_dirs);
    strlist_release(&gathering.own_roots);
}

void headers_list_own(const struct scope *scope, const struct command *command, struct strlist *paths) {
    struct gathering start = {.files = candidate_create()};
    for (size_t i = 0; i < scope->files.len; i++)
        if (language_of_path(scope->files.items[i]) == &cuda_language)
            add_header(&start, scope->files.items[i]);
    if (start.files->files.len)
        gather(start.files, command, &scope->trees, paths);
    candidate_release(start.files);
}

void headers_add_included(struct strlist *paths, const struct command *command) {
    struct gathering gathering = {0};
    struct regex *include = regex_compile(INCLUDE_LINE, NULL);
    struct strmap seen = {0};
    add_search_dirs(&gathering, command);
    for (size_t i = 0; i < paths->len; i++) {
        struct mapped_file file = {0};
        struct regex_span groups[3];
        bool is_text = file_map(paths->items[i], &file, NULL) && file.size <= SOURCE_MAX_BYTES &&
                       !memchr(file.data, 0, file.size);
        for (size_t at = 0;
             is_text && regex_search_from(include, file.data, file.size, at, groups, COUNT_OF(groups));) {
            at = (size_t)(groups[0].start - file.data) + groups[0].len;
            char *name = xmemdup(groups[2].start, groups[2].len);
            char *path = resolve(&gathering, paths->items[i], name, *groups[1].start == '"');
            size_t known = seen.len;
            if (path && strmap_number(&seen, path, strlen(path)) == known)
                strlist_add(paths, path);
            free(path);
            free(name);
        }
        file_unmap(&file);
    }
    strmap_release(&seen);
    regex_free(include);
    strlist_release(&gathering.search_dirs);
}

struct candidate *headers_fold_own(struct candidate *candidate, const struct command *command,
                                   const build_trees *trees, size_t *tokens) {
    struct candidate *files = candidate_create(), *folded = NULL;
    candidate_share_file(files, candidate->files.items[0]);
    gather(files, command, trees, NULL);
    if (files->files.len > 1) {
        *tokens = files->tokens;
        folded = candidate_fold_headers(files);
    }
    candidate_release(files);
    return folded;
}
