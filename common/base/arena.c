#include "common/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/strbuf.h"

enum { BLOCK_BYTES = 64 * 1024 };

struct arena_block {
    struct arena_block *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = arena->newest;
    if (!block || block->size - block->used < size) {
        size_t room = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        block = xmalloc(sizeof *block + room);
        *block = (struct arena_block){.older = arena->newest, .size = room};
        arena->newest = block;
    }
    block->used += size;
    return memset(block->bytes + block->used - size, 0, size);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t len) {
    char *copy = arena_alloc(arena, len + 1);
    return len ? memcpy(copy, bytes, len) : copy;
}

char *arena_take(struct arena *arena, struct strbuf *text) {
    char *copy = arena_copy(arena, text->data, text->len);
    strbuf_release(text);
    return copy;
}

char *arena_vformat(struct arena *arena, const char *format, va_list args) {
    struct strbuf text = {0};
    strbuf_vaddf(&text, format, args);
    return arena_take(arena, &text);
}

void arena_release(struct arena *arena) {
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
