#include "replay/bundle/pointers.h"

#include <string.h>

size_t extent_after(const extent_vec *extents, uint64_t address) {
    size_t low = 0, high = extents->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (extents->items[middle].address + extents->items[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ptrdiff_t extent_find(const extent_vec *extents, uint64_t address) {
    size_t i = extent_after(extents, address);
    if (i < extents->len && extents->items[i].address <= address)
        return (ptrdiff_t)i;
    return i && extents->items[i - 1].address + extents->items[i - 1].size == address ? (ptrdiff_t)i - 1 : -1;
}

extent_vec extents_of_buffers(const struct bundle *bundle) {
    extent_vec extents = {0};
    for (size_t i = 0; i < bundle->buffers.len; i++)
        vec_push(&extents, (struct extent){bundle->buffers.items[i].address, bundle->buffers.items[i].size});
    return extents;
}

bool pointer_next(const extent_vec *extents, const void *bytes, size_t size, struct pointer *pointer) {
    if (!extents->len)
        return false;
    uint64_t lowest = extents->items[0].address, word;
    uint64_t span = vec_last(extents).address + vec_last(extents).size - lowest;
    for (size_t at = pointer->next; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        ptrdiff_t found = word - lowest <= span ? extent_find(extents, word) : -1;
        if (found >= 0) {
            *pointer = (struct pointer){at + sizeof word, at, (size_t)found, word};
            return true;
        }
    }
    return false;
}

void pointers_relocate(const extent_vec *extents, const uint64_t *addresses, void *bytes, size_t size) {
    bool any_moved = false;
    for (size_t i = 0; i < extents->len && !any_moved; i++)
        any_moved = addresses[i] != extents->items[i].address;
    for (struct pointer pointer = {0}; any_moved && pointer_next(extents, bytes, size, &pointer);) {
        uint64_t moved =
            addresses[pointer.extent] + (pointer.address - extents->items[pointer.extent].address);
        memcpy((char *)bytes + pointer.at, &moved, sizeof moved);
    }
}
