// A hash map from 64-bit keys to 32-bit values, in which 0 means "absent". A zeroed one is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct number_map {
    struct number_slot *slots;
    size_t capacity, count;
};

uint32_t number_map_get(const struct number_map *map, uint64_t key);
// `value` is not 0.
void number_map_put(struct number_map *map, uint64_t key, uint32_t value);
void number_map_release(struct number_map *map);

static inline uint64_t mix_numbers(uint64_t a, uint64_t b) {
    uint64_t bits = (a ^ a >> 31) * 0xbf58476d1ce4e5b9 + b;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 29;
}
