// Memory for many small objects that die together. A zeroed arena is empty.
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

// Zeroed, aligned for any type, and valid until arena_release().
void *arena_alloc(struct arena *arena, size_t size);
// Copies exactly `len` bytes and adds a NUL.
char *arena_copy(struct arena *arena, const void *bytes, size_t len);
void arena_release(struct arena *arena);
