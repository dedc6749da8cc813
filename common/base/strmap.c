#include "common/base/strmap.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"

struct strmap_slot {
    const char *key; // NULL in a free slot
    uint32_t len, hash;
    int value;
};

static struct strmap_slot *find_slot(const struct strmap *map, const void *key, size_t len, uint32_t hash) {
    for (size_t i = hash;; i++) {
        struct strmap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && slot->len == len && memcmp(slot->key, key, len) == 0))
            return slot;
    }
}

static void grow(struct strmap *map) {
    struct strmap_slot *old = map->slots;
    size_t old_capacity = map->capacity;
    map->capacity = old_capacity ? old_capacity * 2 : 64;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            *find_slot(map, old[i].key, old[i].len, old[i].hash) = old[i];
    free(old);
}

int strmap_get(const struct strmap *map, const void *key, size_t len) {
    if (!map->len)
        return -1;
    const struct strmap_slot *slot = find_slot(map, key, len, (uint32_t)XXH3_64bits(key, len));
    return slot->key ? slot->value : -1;
}

int *strmap_at(struct strmap *map, const void *key, size_t len) {
    if (map->len * 2 >= map->capacity)
        grow(map);
    uint32_t hash = (uint32_t)XXH3_64bits(key, len);
    struct strmap_slot *slot = find_slot(map, key, len, hash);
    if (!slot->key) {
        const char *kept = map->borrows_keys ? key : arena_copy(&map->keys, key, len);
        *slot = (struct strmap_slot){kept, (uint32_t)len, hash, -1};
        map->len++;
    }
    return &slot->value;
}

size_t strmap_number(struct strmap *map, const void *key, size_t len) {
    int *number = strmap_at(map, key, len);
    if (*number < 0)
        *number = (int)map->len - 1;
    return *number;
}

void strmap_release(struct strmap *map) {
    free(map->slots);
    arena_release(&map->keys);
    *map = (struct strmap){0};
}
