#include "common/base/number_map.h"

#include <stdlib.h>

#include "common/base/alloc.h"

struct number_slot {
    uint64_t key;
    uint32_t value;
};

static struct number_slot *find_slot(const struct number_map *map, uint64_t key) {
    for (size_t i = mix_numbers(key, 0);; i++) {
        struct number_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

uint32_t number_map_get(const struct number_map *map, uint64_t key) {
    return map->count ? find_slot(map, key)->value : 0;
}

void number_map_put(struct number_map *map, uint64_t key, uint32_t value) {
    if (map->count * 3 >= map->capacity * 2) {
        struct number_map old = *map;
        map->capacity = old.capacity ? old.capacity * 2 : 64;
        map->slots = xcalloc(map->capacity, sizeof *map->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].value)
                *find_slot(map, old.slots[i].key) = old.slots[i];
        free(old.slots);
    }
    struct number_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct number_slot){key, value};
}

void number_map_release(struct number_map *map) {
    free(map->slots);
    *map = (struct number_map){0};
}
