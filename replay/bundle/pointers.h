// Device addresses among other bytes. An aligned 8-byte word that lies in an allocation is taken for one.
#pragma once

#include "replay/bundle/bundle.h"

struct extent {
    uint64_t address, size;
};

typedef VEC(struct extent) extent_vec;

// `extents` are in rising order, and apart. Returns the one that holds the address or, failing that, ends
// there; otherwise -1.
ptrdiff_t extent_find(const extent_vec *extents, uint64_t address);
// The index of the first extent that ends after the address.
size_t extent_after(const extent_vec *extents, uint64_t address);
// The caller releases the list.
extent_vec extents_of_buffers(const struct bundle *bundle);

struct pointer {
    size_t next; // start with 0
    size_t at, extent;
    uint64_t address;
};

//     for (struct pointer pointer = {0}; pointer_next(&extents, bytes, size, &pointer);) ...
bool pointer_next(const extent_vec *extents, const void *bytes, size_t size, struct pointer *pointer);
// Makes each pointer into extent i point as far into what starts at addresses[i].
void pointers_relocate(const extent_vec *extents, const uint64_t *addresses, void *bytes, size_t size);
