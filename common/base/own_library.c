#include "common/base/own_library.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/path.h"

char *own_library_find(const char *name, struct error *error) {
    static const char *const dirs[] = {KERF_PRIVATE_LIBRARIES, "../lib"}; // installed, or just built
    char *program = realpath("/proc/self/exe", NULL), *bin = path_dirname(program ? program : ".");
    char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(dirs); i++) {
        char *path = xformat("%s/%s/%s", bin, dirs[i], name);
        found = realpath(path, NULL);
        free(path);
    }
    if (!found)
        error_set(error, "cannot find %s/%s/%s, which is part of Kerf", bin, dirs[0], name);
    free(bin);
    free(program);
    return found;
}
