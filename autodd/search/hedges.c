#include "autodd/search/hedges.h"

#include "common/base/alloc.h"

struct part {
    size_t from, to;
};

static bool is_among(struct part part, const struct part *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (parts[i].from == part.from && parts[i].to == part.to)
            return true;
    return false;
}

edit_set hedges_choose(const edit_set *merge, int number) {
    size_t all = merge->len, half = (all + 1) / 2, quarter = (all + 3) / 4;
    // The largest edit is the likeliest to clash.
    const struct part parts[] = {{0, half},    {1, all},    {0, all - quarter}, {quarter, all},
                                 {0, quarter}, {half, all}, {0, all - 1}};
    edit_set chosen = {0};
    for (size_t i = 0; i < COUNT_OF(parts) && all > 1 && !chosen.len; i++)
        if (!is_among(parts[i], parts, i) && !number--)
            for (size_t at = parts[i].from; at < parts[i].to; at++)
                vec_push(&chosen, merge->items[at]);
    return chosen;
}
