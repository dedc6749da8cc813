// A hash table from 64-bit hashes to small records. Set `value_size` and zero the rest.
#pragma once

#include "common/base/number_map.h"

struct table {
    size_t value_size, count, capacity;
    struct number_map places; // in `values`, from 1
    char *values;
};

// NULL when absent. Pointers last until the next insertion.
void *table_find(const struct table *table, uint64_t key);
// Finds the record, or adds a zeroed one.
void *table_insert(struct table *table, uint64_t key);
// Frees the records; the table stays usable.
void table_clear(struct table *table);
