#include "common/toolchain/libclang.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { OLDEST = 16, NEWEST_TRIED = 30 };

static bool bind(void *library, const char *name, void *field) {
    void *function = dlsym(library, name);
    memcpy(field, &function, sizeof function);
    return function;
}

#define BIND(result, name, parameters) complete &= bind(library, "clang_" #name, &clang->name);

static bool bind_all(struct libclang *clang, void *library) {
    bool complete = true;
    LIBCLANG_FUNCTIONS(BIND)
    return complete;
}

// libclang looks for its headers beside the program that loaded it, which is of no use here.
static void find_include_dir(struct libclang *clang) {
    char *dir = path_dirname(clang->path);
    char *patterns[] = {xformat("%s/clang/%d*/include/stddef.h", dir, clang->major),
                        xformat("%s/../llvm-%d/lib/clang/*/include/stddef.h", dir, clang->major),
                        xformat("/usr/lib/llvm-%d/lib/clang/*/include/stddef.h", clang->major),
                        xformat("/usr/lib/clang/%d*/include/stddef.h", clang->major)};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        glob_t found;
        if (!*clang->include_dir && glob(patterns[i], 0, NULL, &found) == 0) {
            const char *header = found.gl_pathv[0];
            snprintf(clang->include_dir, sizeof clang->include_dir, "%.*s",
                     (int)(path_basename(header) - header - 1), header);
            globfree(&found);
        }
        free(patterns[i]);
    }
    free(dir);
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

bool libclang_open(struct libclang *clang, struct error *error) {
    memset(clang, 0, sizeof *clang);
    const char *pinned = getenv("KERF_LIBCLANG");
    if (pinned && *pinned)
        return try_library(clang, pinned) ||
               error_set(error, "KERF_LIBCLANG=%s is not libclang %d or later", pinned, OLDEST);
    for (int major = NEWEST_TRIED; major >= OLDEST; major--) {
        char names[3][48];
        snprintf(names[0], sizeof names[0], "libclang-%d.so.1", major);
        snprintf(names[1], sizeof names[1], "libclang-%d.so.%d", major, major);
        snprintf(names[2], sizeof names[2], "libclang.so.%d.1", major);
        if (try_library(clang, names[0]) || try_library(clang, names[1]) || try_library(clang, names[2]))
            return true;
    }
    return try_library(clang, "libclang.so") || try_library(clang, "libclang.so.13") ||
           error_set(error, "libclang %d or later was not found; install libclang1-19, or set KERF_LIBCLANG",
                     OLDEST);
}
