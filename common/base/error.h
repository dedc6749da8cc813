// Errors are values: a function that can fail returns false or NULL and fills in a `struct error`.
// A message is one sentence without a final stop, which names the cause: "cannot read a.cu: Is a directory".
// A broken invariant is no error but a BUG().
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

struct error {
    char message[2048];
};

// These return false, for `return error_set(...)`, and accept a NULL error.
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// Appends ": " and the text of errno.
bool error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// Puts context and ": " in front of the message already there.
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

_Noreturn void bug_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
#define BUG(...) bug_at(__FILE__, __LINE__, __VA_ARGS__)
