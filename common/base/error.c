#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef error_set
#undef error_set_errno
#undef error_prefix

static void compose(struct error *error, const char *format, va_list args, const char *cause) {
    struct error result; // the arguments may point into *error
    size_t room = sizeof result.message;
    size_t used = (size_t)vsnprintf(result.message, room, format, args);
    if (cause && used + 3 < room)
        snprintf(result.message + used, room - used, ": %.*s", (int)(room - used - 3), cause);
    *error = result;
}

bool error_set(struct error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (error)
        compose(error, format, args, NULL);
    va_end(args);
    return false;
}

bool error_set_errno(struct error *error, const char *format, ...) {
    int number = errno;
    char text[128];
    va_list args;
    va_start(args, format);
    if (error)
        compose(error, format, args, strerror_r(number, text, sizeof text));
    va_end(args);
    errno = number;
    return false;
}

bool error_prefix(struct error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (error)
        compose(error, format, args, error->message);
    va_end(args);
    return false;
}

_Noreturn void bug_at(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, "BUG: %s:%d: ", file, line);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}
