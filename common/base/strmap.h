// A hash map from byte strings to indices. A zeroed one is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"

struct strmap {
    struct strmap_slot *slots;
    size_t len, capacity;
    bool borrows_keys; // they outlive the map; otherwise it copies them
    struct arena keys;
};

// -1 when the key is absent.
int strmap_get(const struct strmap *map, const void *key, size_t len);
// The key's value, which starts as -1; valid until the next call.
int *strmap_at(struct strmap *map, const void *key, size_t len);
// For a map that only this fills: numbers the keys from 0, in the order in which they first come.
size_t strmap_number(struct strmap *map, const void *key, size_t len);
void strmap_release(struct strmap *map);
