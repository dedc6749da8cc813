// A hash map from byte strings to indices. A zeroed one is empty. Keys are copied.
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

struct strmap {
    struct strmap_slot *slots;
    size_t len, capacity;
    struct arena keys;
};

// -1 when the key is absent.
int strmap_get(const struct strmap *map, const void *key, size_t len);
// The key's value, which starts as -1; valid until the next call.
int *strmap_at(struct strmap *map, const void *key, size_t len);
void strmap_release(struct strmap *map);
