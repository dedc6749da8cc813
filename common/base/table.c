#include "common/base/table.h"

#include <string.h>

#include "common/base/vec.h"

void *table_find(const struct table *table, uint64_t key) {
    uint32_t place = number_map_get(&table->places, key);
    return place ? table->values + (place - 1) * table->value_size : NULL;
}

void *table_insert(struct table *table, uint64_t key) {
    void *found = table_find(table, key);
    if (found)
        return found;
    table->values = vec_grow(table->values, &table->capacity, ++table->count, table->value_size);
    number_map_put(&table->places, key, (uint32_t)table->count);
    return memset(table->values + (table->count - 1) * table->value_size, 0, table->value_size);
}

void table_clear(struct table *table) {
    number_map_release(&table->places);
    free(table->values);
    *table = (struct table){.value_size = table->value_size};
}
