#include "common/toolchain/clang_setup.h"

#include "common/base/alloc.h"
#include "common/base/process.h"

enum { NEWEST_CLANG = 30, OLDEST_CLANG = 16 };

char *clang_find(struct error *error) {
    char *clang = NULL;
    for (int version = NEWEST_CLANG; version >= OLDEST_CLANG && !clang; version--) {
        char *name = xformat("clang++-%d", version);
        clang = process_find_program(name, NULL);
        free(name);
    }
    if (!clang && !(clang = process_find_program("clang++", NULL)))
        error_set(error, "clang++ is not installed");
    return clang;
}
