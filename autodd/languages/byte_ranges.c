#include "autodd/languages/byte_ranges.h"

static int compare_starts(const void *left, const void *right) {
    const struct byte_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void byte_ranges_join(byte_range_vec *ranges) {
    vec_sort(ranges, compare_starts);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->len; i++) {
        if (!kept || ranges->items[i].start > ranges->items[kept - 1].end)
            ranges->items[kept++] = ranges->items[i];
        else if (ranges->items[i].end > ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = ranges->items[i].end;
    }
    ranges->len = kept;
}

bool byte_ranges_touch(const byte_range_vec *ranges, uint32_t start, uint32_t end) {
    size_t low = 0, high = ranges->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->items[middle].end <= start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < ranges->len && ranges->items[low].start < end;
}
