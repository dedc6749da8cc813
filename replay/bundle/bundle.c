#include "replay/bundle/bundle.h"

#include <string.h>

void bundle_release(struct bundle *bundle) {
    for (size_t i = 0; i < bundle->modules.len; i++) {
        vec_release(&bundle->modules.items[i].options);
        vec_release(&bundle->modules.items[i].headers);
    }
    for (size_t i = 0; i < bundle->buffers.len; i++)
        vec_release(&bundle->buffers.items[i].pieces);
    for (size_t i = 0; i < bundle->launches.len; i++) {
        vec_release(&bundle->launches.items[i].parameters);
        vec_release(&bundle->launches.items[i].tensor_maps);
    }
    vec_release(&bundle->gaps);
    vec_release(&bundle->modules);
    vec_release(&bundle->buffers);
    vec_release(&bundle->launches);
    arena_release(&bundle->arena);
    if (bundle->file.data)
        file_unmap(&bundle->file);
    *bundle = (struct bundle){0};
}

const char *bundle_copy_text(struct bundle *bundle, const char *text) {
    return text ? arena_copy(&bundle->arena, text, strlen(text)) : NULL;
}

struct blob bundle_copy_bytes(struct bundle *bundle, const void *bytes, size_t size) {
    return (struct blob){.data = size ? arena_copy(&bundle->arena, bytes, size) : NULL, .size = size};
}

uint64_t bundle_data_size(const struct bundle *bundle) {
    uint64_t total = 0;
    for (size_t i = 0; i < bundle->buffers.len; i++) {
        const struct bundle_buffer *buffer = &bundle->buffers.items[i];
        total += buffer->after.size;
        for (size_t j = 0; j < buffer->pieces.len; j++)
            total += buffer->pieces.items[j].bytes.size;
    }
    return total;
}

void bundle_buffer_read(const struct bundle_buffer *buffer, uint64_t offset, void *out, size_t size) {
    uint64_t at = offset, end = offset + size;
    for (size_t i = 0; i < buffer->pieces.len; i++) {
        const struct bundle_piece *piece = &buffer->pieces.items[i];
        uint64_t from = piece->offset > at ? piece->offset : at, to = piece->offset + piece->bytes.size;
        to = to < end ? to : end;
        if (from >= to)
            continue;
        memset((char *)out + (at - offset), (int)buffer->fill, from - at);
        memcpy((char *)out + (from - offset), (const char *)piece->bytes.data + (from - piece->offset),
               to - from);
        at = to;
    }
    memset((char *)out + (at - offset), (int)buffer->fill, end - at);
}
