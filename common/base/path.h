// Path names, without touching the disk. A `char *` result is the caller's to free.
#pragma once

#include <stdbool.h>

// `name` itself when it is absolute.
char *path_join(const char *dir, const char *name);
// "." when there is no folder part.
char *path_dirname(const char *path);
const char *path_basename(const char *path);
// From the last dot of the file name on, or the empty end of the string.
const char *path_extension(const char *path);
// With `extension` in place of its own. The caller frees it.
char *path_with_extension(const char *path, const char *extension);
// In either case of letters. `extension` has its dot.
bool path_has_extension(const char *path, const char *extension);
// Each of `extensions` has its dot, and a space after it.
bool path_extension_is_among(const char *path, const char *extensions);
// Whether `path` lies below `dir`. Both are absolute, and hold no "." or "..".
bool path_is_inside(const char *path, const char *dir);
// The same, or `dir` itself.
bool path_is_within(const char *path, const char *dir);
// Whether the slash `at` in a text starts an absolute path, as in " /a" and "-I/a" but not in "b/a".
bool path_starts_at(const char *text, const char *at);
// Whether it may be part of a file's name that needs no quotes.
bool char_is_in_name(char c);
// The way to `path` from the folder `from`, both as above. No command takes it for an option.
char *path_relative(const char *path, const char *from);
// Relative to the working folder; links are not followed.
char *path_absolute(const char *path);
