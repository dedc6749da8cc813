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

#ifdef __clang_analyzer__
// The analyzer sees one file at a time, and would follow the path on which these return true.
static inline bool error_is_false(bool result) {
    (void)result;
    return false;
}
#define error_set(...) error_is_false(error_set(__VA_ARGS__))
#define error_set_errno(...) error_is_false(error_set_errno(__VA_ARGS__))
#define error_prefix(...) error_is_false(error_prefix(__VA_ARGS__))
#endif

_Noreturn void bug_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
#define BUG(...) bug_at(__FILE__, __LINE__, __VA_ARGS__)
