#include "autodd/search/table.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"

// 0 marks a free slot.
static uint64_t nonzero(uint64_t key) {
    return key ? key : 1;
}

static size_t slot_of(const struct table *table, uint64_t key) {
    size_t slot = (size_t)(key * 0x9e3779b97f4a7c15 >> 32) & (table->capacity - 1);
    while (table->keys[slot] && table->keys[slot] != key)
        slot = (slot + 1) & (table->capacity - 1);
    return slot;
}

void *table_find(const struct table *table, uint64_t key) {
    if (!table->count)
        return NULL;
    size_t slot = slot_of(table, nonzero(key));
    return table->keys[slot] ? table->values + slot * table->value_size : NULL;
}

static void grow(struct table *table) {
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 256;
    table->keys = xcalloc(table->capacity, sizeof *table->keys);
    table->values = xcalloc(table->capacity, table->value_size);
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.keys[i])
            continue;
        size_t slot = slot_of(table, old.keys[i]);
        table->keys[slot] = old.keys[i];
        memcpy(table->values + slot * old.value_size, old.values + i * old.value_size, old.value_size);
    }
    table_clear(&old);
}

void *table_insert(struct table *table, uint64_t key) {
    if (2 * table->count >= table->capacity)
        grow(table);
    size_t slot = slot_of(table, nonzero(key));
    table->count += !table->keys[slot];
    table->keys[slot] = nonzero(key);
    return table->values + slot * table->value_size;
}

void table_clear(struct table *table) {
    free(table->keys);
    free(table->values);
    *table = (struct table){.value_size = table->value_size};
}
