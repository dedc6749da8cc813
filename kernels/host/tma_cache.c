#include "kernels/host/tma_cache.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "common/toolchain/driver.h"

// Values of CUtensorMapDataType and CUtensorMapL2promotion.
enum { MAP_UINT8 = 0, MAP_UINT16 = 1, MAP_FLOAT32 = 7, PROMOTE_128_BYTES = 2 };

// The hashes lie together so that a search reads only 2 KB.
static struct {
    pthread_mutex_t lock;
    struct tma_counts counts;
    uint64_t hashes[TMA_CACHE_ENTRIES], last_used[TMA_CACHE_ENTRIES];
    struct tma_view views[TMA_CACHE_ENTRIES];
    struct tensor_map maps[TMA_CACHE_ENTRIES];
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct tma_shape tma_query_shape(const struct attention_params *p, int dim) {
    if (p->cu_seqlens_q)
        return (struct tma_shape){dim, p->heads, p->total_q, 1};
    return (struct tma_shape){dim, p->heads, p->max_seq_q, p->batch};
}

struct tma_shape tma_key_shape(const struct attention_params *p, int dim) {
    if (p->cu_seqlens_k)
        return (struct tma_shape){dim, p->kv_heads, p->total_k, 1};
    return (struct tma_shape){dim, p->kv_heads, p->block_table ? p->page_size.value : p->max_seq_k,
                              p->cache_slots};
}

// A stride that is never stepped must still be a valid one.
static uint64_t stride_bytes(int size, long long bytes) {
    return size > 1 ? (uint64_t)bytes : 16;
}

struct tma_view tma_view_of(const struct tensor *tensor, int element_bytes, struct tma_shape shape,
                            int tile_dim, int box_heads, int box_rows, int device) {
    int slab_bytes = SLAB_BYTES_OF(tile_dim * element_bytes);
    bool empty = !shape.rows || !shape.slots;
    int rows = empty ? 1 : shape.rows, slots = empty ? 1 : shape.slots;
    shape.heads = empty ? 1 : shape.heads;
    return (struct tma_view){
        .address = tensor->data,
        .sizes = {(uint64_t)shape.dim, (uint64_t)shape.heads, (uint64_t)rows, (uint64_t)slots},
        .stride_bytes = {stride_bytes(shape.heads, tensor->head_stride * element_bytes),
                         stride_bytes(rows, tensor->row_stride * element_bytes),
                         stride_bytes(slots, tensor->batch_stride * element_bytes)},
        .box = {(unsigned)(slab_bytes / element_bytes), (unsigned)box_heads, (unsigned)box_rows, 1},
        .element_bytes = element_bytes,
        .swizzle_bytes = slab_bytes,
        .device = device,
    };
}

struct tma_view tma_key_view(const struct attention_params *p, const struct tensor *tensor, int element_bytes,
                             int dim, int tile_dim, int box_rows, int device) {
    struct tma_shape shape = tma_key_shape(p, dim);
    struct tma_view view = tma_view_of(tensor, element_bytes, shape, tile_dim, 1, box_rows, device);
    if (!shape.rows || !shape.slots)
        view.address = p->q.data;
    return view;
}

static bool encode(const struct tma_view *view, struct tensor_map *map, struct error *error) {
    static const unsigned every_element[4] = {1, 1, 1, 1};
    int type = view->element_bytes == 1 ? MAP_UINT8 : view->element_bytes == 2 ? MAP_UINT16 : MAP_FLOAT32;
    int swizzle = view->swizzle_bytes == 128 ? 3 : view->swizzle_bytes / 32;
    int result = driver.cuTensorMapEncodeTiled(map, type, 4, view->address, view->sizes, view->stride_bytes,
                                               view->box, every_element, 0, swizzle, PROMOTE_128_BYTES, 0);
    return driver_check(result, "making a TMA descriptor", error);
}

static int find(const struct tma_view *view, uint64_t hash) {
    for (int i = 0; i < TMA_CACHE_ENTRIES; i++)
        if (cache.hashes[i] == hash && memcmp(&cache.views[i], view, sizeof *view) == 0)
            return i;
    return -1;
}

static int least_recently_used(void) {
    int oldest = 0;
    for (int i = 1; i < TMA_CACHE_ENTRIES; i++)
        if (cache.last_used[i] < cache.last_used[oldest])
            oldest = i;
    return oldest;
}

bool tma_cache_get(const struct tma_view *view, struct tensor_map *map, struct error *error) {
    uint64_t hash = XXH3_64bits(view, sizeof *view);
    pthread_mutex_lock(&cache.lock);
    int index = find(view, hash);
    if (index >= 0) {
        cache.counts.hits++;
        *map = cache.maps[index];
    } else if (encode(view, map, error)) {
        cache.counts.misses++;
        index = least_recently_used();
        cache.hashes[index] = hash;
        cache.views[index] = *view;
        cache.maps[index] = *map;
    }
    if (index >= 0)
        cache.last_used[index] = cache.counts.hits + cache.counts.misses;
    pthread_mutex_unlock(&cache.lock);
    return index >= 0;
}

struct tma_counts tma_cache_counts(void) {
    pthread_mutex_lock(&cache.lock);
    struct tma_counts counts = cache.counts;
    pthread_mutex_unlock(&cache.lock);
    return counts;
}
