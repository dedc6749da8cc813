#include "common/base/output.h"

#include <stdio.h>

#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/str.h"

bool output_is_stdout(const char *path) {
    return path && (str_equal(path, "-") || str_equal(path, "/dev/stdout"));
}

bool output_write(const char *path, const void *bytes, size_t len, struct error *error) {
    if (!output_is_stdout(path))
        return claims_allow_writing(path, error) && file_write_atomic(path, bytes, len, error);
    return (fwrite(bytes, 1, len, stdout) == len && fflush(stdout) == 0) ||
           error_set_errno(error, "cannot write to standard output");
}
