#include "common/base/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

bool output_is_stdout(const char *path) {
    return path && (str_equal(path, "-") || str_equal(path, "/dev/stdout"));
}

bool output_check(const char *path, const char *input, struct error *error) {
    if (!path || output_is_stdout(path))
        return true;
    if (file_is_same(input, path))
        return error_set(error, "%s is the input, which is never changed: choose another path", path);
    if (dir_exists(path))
        return error_set(error, "cannot write %s: it is a folder", path);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) // written in place
        return true;
    char *dir = path_dirname(path);
    bool ok = access(dir, W_OK) == 0 || error_set_errno(error, "cannot write %s", path);
    free(dir);
    return ok;
}

bool output_write(const char *path, const void *bytes, size_t len, struct error *error) {
    if (!output_is_stdout(path))
        return file_write_atomic(path, bytes, len, error);
    return (fwrite(bytes, 1, len, stdout) == len && fflush(stdout) == 0) ||
           error_set_errno(error, "cannot write to standard output");
}
