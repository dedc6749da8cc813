// Sets of bytes, as ranges that are in order and apart.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

struct byte_range {
    uint32_t start, end;
};
typedef VEC(struct byte_range) byte_range_vec;

// Makes a set of any ranges: sorts them, and joins those that meet.
void byte_ranges_join(byte_range_vec *ranges);
// Whether changing the bytes [start, end) would change some of the set. An insertion does so only strictly
// inside a range.
bool byte_ranges_touch(const byte_range_vec *ranges, uint32_t start, uint32_t end);
