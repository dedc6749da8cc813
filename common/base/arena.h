// Memory for many small objects that die together. A zeroed arena is empty.
#pragma once

#include <stdarg.h>
#include <stddef.h>

struct strbuf;

struct arena {
    struct arena_block *newest;
};

// Zeroed, aligned for any type, and valid until arena_release().
void *arena_alloc(struct arena *arena, size_t size);
// Copies exactly `len` bytes and adds a NUL.
char *arena_copy(struct arena *arena, const void *bytes, size_t len);
// Copies the text, and releases it.
char *arena_take(struct arena *arena, struct strbuf *text);
char *arena_vformat(struct arena *arena, const char *format, va_list args);
void arena_release(struct arena *arena);
