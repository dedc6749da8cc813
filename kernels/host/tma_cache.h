// TMA descriptors, kept in a thread-safe cache that drops the least recently used.
// Kernels take a descriptor by value, so a captured graph never depends on the cache.
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "kernels/device/shared/params.h"
#include "kernels/device/shared/tensor_map.h"

enum { TMA_CACHE_ENTRIES = 256 };

// Dimensions run element, head, row, slot. The struct has no padding: its bytes are the key.
struct tma_view {
    void *address;
    uint64_t sizes[4];
    uint64_t stride_bytes[3];
    unsigned box[4];
    int element_bytes; // 1, 2, or 4 for float32
    int swizzle_bytes; // 0, 32, 64 or 128
    int64_t device;
};

struct tma_shape {
    int dim, heads, rows, slots;
};

// Of a tensor with a row for each query, or for each key: packed, paged or neither.
struct tma_shape tma_query_shape(const struct attention_params *p, int dim);
struct tma_shape tma_key_shape(const struct attention_params *p, int dim);

// A view whose boxes are one swizzled slab of a SharedTile with `tile_dim` columns: box_heads * box_rows
// rows. TMA forbids a size of 0, so an empty tensor becomes one row, which the kernel must not touch.
struct tma_view tma_view_of(const struct tensor *tensor, int element_bytes, struct tma_shape shape,
                            int tile_dim, int box_heads, int box_rows, int device);

// Of k or v in a forward run. Without any keys the kernel reads only outside the tensor, but a descriptor
// still needs an address, and gets that of q.
struct tma_view tma_key_view(const struct attention_params *p, const struct tensor *tensor, int element_bytes,
                             int dim, int tile_dim, int box_rows, int device);

bool tma_cache_get(const struct tma_view *view, struct tensor_map *map, struct error *error);

struct tma_counts {
    uint64_t hits, misses;
};

struct tma_counts tma_cache_counts(void);
