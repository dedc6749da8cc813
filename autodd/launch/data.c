// A fault nearly always hangs on a few values, so each round asks which one part of a range is enough.
#include <string.h>

#include "autodd/launch/stages.h"
#include "common/base/clock.h"
#include "replay/bundle/pointers.h"

enum { VALUE_BYTES = 4, MOST_POINTERS_KEPT = 4096, FEWEST_PARTS = 2 };

struct range {
    size_t buffer;
    struct bundle_piece piece;
    bool settled;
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
            struct range whole = {i, bundle->buffers.items[i].pieces.items[j], false};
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

// A copy in which, of range `index` cut in `count` parts, those from `first` to before `end` stay.
static range_vec with_parts(const struct bundle *bundle, const range_vec *ranges, size_t index, size_t count,
                            size_t first, size_t end) {
    range_vec copy = {0};
    for (size_t i = 0; i < ranges->len; i++) {
        struct range range = ranges->items[i];
        uint64_t size = range.piece.bytes.size, values = (size + VALUE_BYTES - 1) / VALUE_BYTES;
        if (i != index)
            vec_push(&copy, range);
        for (size_t part = first; i == index && part < end; part++) {
            uint64_t from = values * part / count * VALUE_BYTES,
                     to = values * (part + 1) / count * VALUE_BYTES;
            add_unless_blank(&copy, bundle, part_of(range, from, to < size ? to : size));
        }
    }
    return copy;
}

static void replace(range_vec *ranges, range_vec with) {
    vec_release(ranges);
    *ranges = with;
}

static void offer(struct launch_state *state, struct launch_batch *batch, range_vec ranges) {
    apply(&state->bundle, &ranges);
    batch_add_bundle(batch, state);
    vec_release(&ranges);
}

// Tries each buffer by itself, and then all that could go.
static void drop_buffers(struct launch_state *state, range_vec *ranges) {
    struct launch_batch batch = {0};
    VEC(size_t) buffers = {0};
    for (size_t i = 0; i < ranges->len && buffers.len < MOST_ANCHORS; i++) {
        size_t buffer = ranges->items[i].buffer;
        if (ranges->items[i].settled || (buffers.len && vec_last(&buffers) == buffer))
            continue;
        range_vec rest = {0};
        for (size_t j = 0; j < ranges->len; j++)
            if (ranges->items[j].buffer != buffer || ranges->items[j].settled)
                vec_push(&rest, ranges->items[j]);
        vec_push(&buffers, buffer);
        offer(state, &batch, rest);
    }
    batch_replay(&batch, state);
    range_vec rest = {0};
    for (size_t i = 0, b = 0; i < ranges->len; i++) {
        while (b < buffers.len && buffers.items[b] < ranges->items[i].buffer)
            b++;
        if (ranges->items[i].settled || b == buffers.len || !batch_keeps_fault(&batch, state, b))
            vec_push(&rest, ranges->items[i]);
    }
    apply(&state->bundle, &rest);
    if (rest.len < ranges->len && launch_keeps_fault(state))
        replace(ranges, rest);
    else
        vec_release(&rest);
    launch_batch_release(&batch);
    vec_release(&buffers);
}

// Keeps one part of the range if that is enough, and otherwise leaves its halves to later rounds.
static void narrow(struct launch_state *state, range_vec *ranges, size_t index) {
    const struct bundle *bundle = &state->bundle;
    uint64_t values = (ranges->items[index].piece.bytes.size + VALUE_BYTES - 1) / VALUE_BYTES;
    size_t parts = state->options->jobs > FEWEST_PARTS ? (size_t)state->options->jobs - 1 : FEWEST_PARTS;
    parts = values == 1 ? 0 : parts < values ? parts : values;
    struct launch_batch batch = {0};
    offer(state, &batch, with_parts(bundle, ranges, index, 1, 0, 0));
    for (size_t part = 0; part < parts; part++)
        offer(state, &batch, with_parts(bundle, ranges, index, parts, part, part + 1));
    batch_replay(&batch, state);
    size_t kept = 0;
    while (kept <= parts && !batch_keeps_fault(&batch, state, kept))
        kept++;
    if (kept <= parts)
        replace(ranges, with_parts(bundle, ranges, index, parts, kept ? kept - 1 : 0, kept));
    else if (parts)
        replace(ranges, with_parts(bundle, ranges, index, 2, 0, 2));
    else
        ranges->items[index].settled = true;
    launch_batch_release(&batch);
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
    state->stage = "data";
    if (launch_may_go_on(state))
        drop_buffers(state, &ranges);
    for (ptrdiff_t next;
         launch_may_go_on(state) && clock_seconds() < deadline && (next = largest_unsettled(&ranges)) >= 0;)
        narrow(state, &ranges, (size_t)next);
    apply(&state->bundle, &ranges);
    vec_release(&ranges);
}
