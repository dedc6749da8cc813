#include "common/base/vec.h"

#include <stdint.h>

#include "common/base/alloc.h"

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    if (items && wanted <= *capacity)
        return items;
    size_t grown = *capacity + *capacity / 2 + 8;
    *capacity = wanted > grown ? wanted : grown;
    if (*capacity > SIZE_MAX / item_size)
        BUG("an array of %zu items overflows", *capacity);
    return xrealloc(items, *capacity * item_size);
}
