#include "common/toolchain/libclang.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/library.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"

enum { OLDEST = 16, NEWEST_TRIED = 30 };

#define BIND(result, name, parameters) complete &= library_find(library, "clang_" #name, &clang->name);

static bool bind_all(struct libclang *clang, void *library) {
    bool complete = true;
    LIBCLANG_FUNCTIONS(BIND)
    return complete;
}

// libclang looks for its headers beside the program that loaded it, which is of no use here.
static void find_include_dir(struct libclang *clang) {
    char *real = realpath(clang->path, NULL), *dir = path_dirname(real ? real : clang->path);
    char *patterns[] = {xformat("%s/clang/%d*/include/stddef.h", dir, clang->major),
                        xformat("%s/../lib/clang/%d*/include/stddef.h", dir, clang->major),
                        xformat("%s/../llvm-%d/lib/clang/*/include/stddef.h", dir, clang->major),
                        xformat("/usr/lib/llvm-%d/lib/clang/*/include/stddef.h", clang->major),
                        xformat("/usr/lib/clang/%d*/include/stddef.h", clang->major)};
    struct strlist found = {0};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        file_glob_newest_first(patterns[i], &found);
        free(patterns[i]);
    }
    if (found.len)
        snprintf(clang->include_dir, sizeof clang->include_dir, "%.*s",
                 (int)(path_basename(found.items[0]) - found.items[0] - 1), found.items[0]);
    strlist_release(&found);
    free(dir);
    free(real);
}

static bool try_library(struct libclang *clang, const char *name) {
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library || !bind_all(clang, library))
        return false;
    struct clang_string version = clang->getClangVersion();
    const char *number = strstr(clang->getCString(version), "version ");
    clang->major = number ? (int)strtol(number + strlen("version "), NULL, 10) : 0;
    clang->disposeString(version);
    Dl_info info;
    snprintf(clang->path, sizeof clang->path, "%s",
             dladdr(dlsym(library, "clang_createIndex"), &info) ? info.dli_fname : name);
    if (clang->major < OLDEST)
        return false;
    find_include_dir(clang);
    return true;
}

// Debian's names, then LLVM's own since 18 and before. conda's ends in .13, whatever its version.
static void add_names_for_loader(struct strlist *names) {
    for (int major = NEWEST_TRIED; major >= OLDEST; major--) {
        strlist_add_owned(names, xformat("libclang-%d.so.1", major));
        strlist_add_owned(names, xformat("libclang-%d.so.%d", major, major));
        strlist_add_owned(names, xformat("libclang-%d.so", major));
        strlist_add_owned(names, xformat("libclang.so.%d.1", major));
        strlist_add_owned(names, xformat("libclang.so.%d", major));
    }
    strlist_split_shell(names, "libclang.so libclang.so.1 libclang.so.13", NULL);
}

static void add_libraries_in(const char *folders, struct strlist *paths) {
    char *pattern = path_join(folders, "libclang.so*");
    file_glob_newest_first(pattern, paths);
    free(pattern);
}

static void add_paths_beyond_loader(struct strlist *paths) {
    static const char *const usual[] = {"/usr/lib/llvm-*/lib", "/usr/lib64/llvm*/lib*",
                                        "/usr/lib/llvm*/lib*", "/usr/lib/llvm/*/lib*",
                                        "/usr/local/lib",      "/opt/llvm*/lib"};
    char *clang = process_find_program("clang", NULL), *real = clang ? realpath(clang, NULL) : NULL;
    char *bin = real ? path_dirname(real) : NULL;
    const char *prefixes[][2] = {{bin, "../lib*"}, {getenv("CONDA_PREFIX"), "lib"}};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        char *folders = prefixes[i][0] ? path_join(prefixes[i][0], prefixes[i][1]) : NULL;
        if (folders)
            add_libraries_in(folders, paths);
        free(folders);
    }
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        add_libraries_in(usual[i], paths);
    free(bin);
    free(real);
    free(clang);
}

static bool try_each(struct libclang *clang, void (*list)(struct strlist *names)) {
    struct strlist names = {0};
    list(&names);
    bool found = false;
    for (size_t i = 0; !found && i < names.len; i++)
        found = try_library(clang, names.items[i]);
    strlist_release(&names);
    return found;
}

bool libclang_open(struct libclang *clang, struct error *error) {
    memset(clang, 0, sizeof *clang);
    const char *pinned = getenv("KERF_LIBCLANG");
    if (pinned && *pinned)
        return try_library(clang, pinned) ||
               error_set(error, "KERF_LIBCLANG=%s is not libclang %d or later", pinned, OLDEST);
    return try_each(clang, add_names_for_loader) || try_each(clang, add_paths_beyond_loader) ||
           error_set(error, "libclang %d or later was not found; install libclang1-19, or set KERF_LIBCLANG",
                     OLDEST);
}
