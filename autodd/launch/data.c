// A fault nearly always hangs on a few values, which halving finds.
#include <string.h>

#include "autodd/launch/stages.h"
#include "common/base/clock.h"
#include "replay/bundle/pointers.h"

enum { VALUE_BYTES = 4, MOST_POINTERS_KEPT = 4096 };

struct range {
    size_t buffer;
    struct bundle_piece piece;
    bool needed, settled;
};

// In the order of their addresses.
typedef VEC(struct range) range_vec;

static struct range part_of(struct range range, uint64_t from, uint64_t to) {
    range.piece = (struct bundle_piece){
        range.piece.offset + from, {.data = (const char *)range.piece.bytes.data + from, .size = to - from}};
    return range;
}

static void add_unless_blank(range_vec *ranges, const struct bundle *bundle, struct range range) {
    const unsigned char *bytes = range.piece.bytes.data;
    uint64_t from = 0, to = range.piece.bytes.size, fill = bundle->buffers.items[range.buffer].fill;
    while (from < to && bytes[from] == fill)
        from++;
    while (from < to && bytes[to - 1] == fill)
        to--;
    if (from == to)
        return;
    to = (to + VALUE_BYTES - 1) / VALUE_BYTES * VALUE_BYTES;
    vec_push(ranges, part_of(range, from / VALUE_BYTES * VALUE_BYTES,
                             to < range.piece.bytes.size ? to : range.piece.bytes.size));
}

// Without its pointer, a thread would fault in a way of its own.
static range_vec list_ranges(const struct bundle *bundle) {
    extent_vec extents = extents_of_buffers(bundle);
    range_vec ranges = {0};
    size_t pointers = 0;
    for (size_t i = 0; i < bundle->buffers.len; i++)
        for (size_t j = 0; j < bundle->buffers.items[i].pieces.len; j++) {
            struct range whole = {i, bundle->buffers.items[i].pieces.items[j], false, false};
            struct blob bytes = whole.piece.bytes;
            struct pointer pointer = {.next = -whole.piece.offset % sizeof(uint64_t)};
            uint64_t done = 0;
            for (; pointers < MOST_POINTERS_KEPT && pointer_next(&extents, bytes.data, bytes.size, &pointer);
                 done = pointer.next, pointers++) {
                add_unless_blank(&ranges, bundle, part_of(whole, done, pointer.at));
                vec_push(&ranges, part_of(whole, pointer.at, pointer.next));
                vec_last(&ranges).settled = true;
            }
            add_unless_blank(&ranges, bundle, part_of(whole, done, bytes.size));
        }
    vec_release(&extents);
    return ranges;
}

static void apply(struct bundle *bundle, const range_vec *ranges) {
    for (size_t i = 0; i < bundle->buffers.len; i++)
        bundle->buffers.items[i].pieces.len = 0;
    for (size_t i = 0; i < ranges->len; i++) {
        piece_vec *pieces = &bundle->buffers.items[ranges->items[i].buffer].pieces;
        struct bundle_piece piece = ranges->items[i].piece, *last = pieces->len ? &vec_last(pieces) : NULL;
        if (last && last->offset + last->bytes.size == piece.offset &&
            (const char *)last->bytes.data + last->bytes.size == piece.bytes.data)
            last->bytes.size += piece.bytes.size;
        else
            vec_push(pieces, piece);
    }
}

// A copy in which only some of the halves of one range stay.
static range_vec with_halves(const struct bundle *bundle, const range_vec *ranges, size_t index, bool first,
                             bool second) {
    range_vec copy = {0};
    for (size_t i = 0; i < ranges->len; i++) {
        struct range range = ranges->items[i];
        uint64_t size = range.piece.bytes.size,
                 middle = (size + VALUE_BYTES - 1) / VALUE_BYTES / 2 * VALUE_BYTES;
        if (i != index)
            vec_push(&copy, range);
        if (i == index && first)
            add_unless_blank(&copy, bundle, part_of(range, 0, middle));
        if (i == index && second)
            add_unless_blank(&copy, bundle, part_of(range, middle, size));
    }
    return copy;
}

static bool try_halves(struct launch_state *state, range_vec *ranges, size_t index, bool first, bool second) {
    range_vec fewer = with_halves(&state->bundle, ranges, index, first, second);
    apply(&state->bundle, &fewer);
    bool keeps = (first && second) || launch_keeps_fault(state);
    free(keeps ? ranges->items : fewer.items);
    if (keeps)
        *ranges = fewer;
    return keeps;
}

// What is left of a range that was needed is needed too.
static void narrow(struct launch_state *state, range_vec *ranges, size_t index) {
    struct range *range = &ranges->items[index];
    if (!range->needed) {
        range->needed = true;
        try_halves(state, ranges, index, false, false);
    } else if (range->piece.bytes.size <= VALUE_BYTES) {
        range->settled = true;
    } else if (!try_halves(state, ranges, index, true, false) &&
               !try_halves(state, ranges, index, false, true)) {
        try_halves(state, ranges, index, true, true);
    }
}

static ptrdiff_t largest_unsettled(const range_vec *ranges) {
    ptrdiff_t largest = -1;
    for (size_t i = 0; i < ranges->len; i++)
        if (!ranges->items[i].settled &&
            (largest < 0 || ranges->items[i].piece.bytes.size > ranges->items[largest].piece.bytes.size))
            largest = (ptrdiff_t)i;
    return largest;
}

void launch_shrink_data(struct launch_state *state, double deadline) {
    range_vec ranges = list_ranges(&state->bundle);
    state->stage = "the data";

    for (ptrdiff_t next;
         launch_may_go_on(state) && clock_seconds() < deadline && (next = largest_unsettled(&ranges)) >= 0;)
        narrow(state, &ranges, (size_t)next);
    apply(&state->bundle, &ranges);
    vec_release(&ranges);
}
