#include "common/toolchain/fatbin.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/library.h"
#include "common/base/str.h"
#include "common/syntax/ptx_outline.h"

#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

enum { KIND_PTX = 1, FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000 };

struct header {
    uint32_t magic;
    uint16_t version, size;
    uint64_t entries_size;
};

struct entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, unused[2], capability, name_offset, name_size;
    uint64_t flags, reserved, expanded_size;
};

const void *fatbin_in_wrapper(const void *image) {
    return strncmp(image, WRAPPER_MAGIC, 4) == 0 ? ((const void *const *)image)[1] : NULL;
}

size_t fatbin_size(const void *image) {
    struct header header;
    if (strncmp(image, FATBIN_MAGIC, 4) != 0)
        return 0;
    memcpy(&header, image, sizeof header);
    return header.size + header.entries_size;
}

static bool find_function(const char *library, const char *name, void *pointer) {
    void *handle = dlopen(library, RTLD_NOW);
    return handle && library_find(handle, name, pointer);
}

// The caller frees the text, which is empty if it cannot be had.
static char *expand(const struct entry *entry, const char *bytes) {
    if (!(entry->flags & (FLAG_LZ4 | FLAG_ZSTD)))
        return xmemdup(bytes, entry->size);
    size_t (*zstd)(void *to, size_t room, const void *from, size_t size);
    int (*lz4)(const char *from, char *to, int size, int room);
    char *text = xcalloc(entry->expanded_size + 1, 1);
    size_t size = 0;
    if (entry->flags & FLAG_ZSTD && find_function("libzstd.so.1", "ZSTD_decompress", &zstd))
        size = zstd(text, entry->expanded_size, bytes, entry->compressed_size);
    else if (entry->flags & FLAG_LZ4 && find_function("liblz4.so.1", "LZ4_decompress_safe", &lz4))
        size = (size_t)lz4(bytes, text, (int)entry->compressed_size, (int)entry->expanded_size);
    if (size != entry->expanded_size)
        text[0] = '\0';
    return text;
}

void fatbin_add_ptx(const void *fatbin, int capability, const char *kernel, struct strbuf *out) {
    size_t size = fatbin_size(fatbin);
    char *best = NULL;
    uint32_t best_capability = 0;
    struct entry entry;
    for (size_t at = sizeof(struct header); at + sizeof entry <= size; at += entry.header_size + entry.size) {
        memcpy(&entry, (const char *)fatbin + at, sizeof entry);
        if (entry.header_size < sizeof entry || entry.header_size + entry.size > size - at)
            break;
        if (entry.kind != KIND_PTX || entry.capability > (uint32_t)capability ||
            entry.capability < best_capability)
            continue;
        char *text = expand(&entry, (const char *)fatbin + at + entry.header_size);
        bool defines = ptx_find_kernel(&(struct ptx_text){text, strlen(text)}, kernel);
        free(defines ? best : text);
        best = defines ? text : best;
        best_capability = defines ? entry.capability : best_capability;
    }
    if (best)
        strbuf_add_str(out, best);
    free(best);
}
