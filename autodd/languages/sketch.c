#include "autodd/languages/sketch.h"

#include <xxhash.h>

#include "common/base/number_map.h"
#include "common/base/str.h"
#include "common/base/strbuf.h"

void sketch_release(struct sketch *sketch) {
    vec_release(&sketch->changes);
    arena_release(&sketch->scratch);
}

// Until the edit ends, `file` holds the order in which the changes came.
void sketch_replace(struct sketch *sketch, uint32_t start, uint32_t end, const char *text) {
    if (start < end || *text)
        vec_push(&sketch->changes, (struct replacement){REPLACE_TEXT, (uint32_t)sketch->changes.len, start,
                                                        end, text, (uint32_t)strlen(text)});
}

void sketch_delete_item(struct sketch *sketch, uint32_t start, uint32_t end) {
    sketch_replace(sketch, start, end, "");
    if (start < end)
        vec_last(&sketch->changes).kind = REPLACE_LIST_ITEM;
}

static void sketch_discard(struct sketch *sketch) {
    sketch->changes.len = 0;
}

const char *sketch_format(struct sketch *sketch, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vformat(&sketch->scratch, format, args);
    va_end(args);
    return text;
}

// An insertion comes before what starts at the same place, and an outer change before those inside it.
static int compare_changes(const void *left, const void *right) {
    const struct replacement *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end == a->start || (b->end != b->start && a->end > b->end) ? -1 : 1;
    return (a->file > b->file) - (a->file < b->file);
}

// Takes the changes out of the sketch, in order and apart, and returns how many there are.
static uint32_t take_changes(struct sketch *sketch) {
    struct replacement *changes = sketch->changes.items;
    uint32_t count = 0;
    vec_sort(&sketch->changes, compare_changes);
    for (size_t i = 0; i < sketch->changes.len; i++) {
        changes[i].file = sketch->file;
        if (!count || changes[i].start >= changes[count - 1].end)
            changes[count++] = changes[i];
        else if (changes[i].end > changes[count - 1].end)
            changes[count - 1].end = changes[i].end;
    }
    sketch_discard(sketch);
    return count;
}

struct edit *sketch_emit(struct sketch *sketch, uint32_t anchor, uint64_t variant, float prior) {
    uint32_t count = take_changes(sketch);
    const struct source *source = sketch->source;
    int64_t gain = 0, bytes_saved = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct replacement *change = &sketch->changes.items[i];
        if (byte_ranges_touch(sketch->frozen, change->start, change->end))
            return NULL;
        gain += (int64_t)source->language->count_tokens(source->text + change->start,
                                                        change->end - change->start) -
                (int64_t)source->language->count_tokens(change->text, change->len) +
                (change->kind == REPLACE_LIST_ITEM);
        bytes_saved += (int64_t)(change->end - change->start) - change->len;
    }
    bool shrinks = gain > 0 || (gain == 0 && bytes_saved > 0);
    if (!count || !pass_takes(sketch->pass, shrinks))
        return NULL;

    struct replacement *kept = arena_alloc(&sketch->out->arena, count * sizeof *kept);
    for (uint32_t i = 0; i < count; i++) {
        kept[i] = sketch->changes.items[i];
        kept[i].text = kept[i].len ? arena_copy(&sketch->out->arena, kept[i].text, kept[i].len) : "";
    }
    uint64_t place = XXH3_64bits_withSeed(sketch->pass->name, strlen(sketch->pass->name),
                                          anchor == SKETCH_NO_ANCHOR ? 0 : source_origin(source, anchor));
    vec_push(&sketch->out->edits, (struct edit){.key = mix_numbers(place, variant) | 1,
                                                .pass = sketch->pass,
                                                .replacements = kept,
                                                .count = count,
                                                .gain = (int32_t)gain,
                                                .prior = prior});
    return &vec_last(&sketch->out->edits);
}

struct candidate *sketch_apply(struct sketch *sketch, struct candidate *files) {
    uint32_t count = take_changes(sketch);
    const struct edit *edit = &(struct edit){.key = 1, .replacements = sketch->changes.items, .count = count};
    return candidate_apply(files, &edit, 1, NULL);
}

void find_frozen_lines(const struct source *source, byte_range_vec *frozen) {
    static const char marker[] = "autodd:";
    const char *text = source->text, *end = text;
    uint32_t depth = 0, region = 0;
    frozen->len = 0;
    for (const char *found; (found = strstr(end, marker));) {
        const char *start = found, *order = found + strlen(marker);
        bool has_code = false;
        for (; start > text && start[-1] != '\n'; start--)
            has_code |= char_is_word(start[-1]);
        order += strspn(order, " \t");
        end = strchrnul(order, '\n');
        const char *last = has_code ? end : strchrnul(end + strspn(end, " \t\r\n"), '\n');
        if (str_starts_with(order, "freeze-start"))
            region = depth++ ? region : (uint32_t)(start - text);
        else if (str_starts_with(order, "end-freeze") && depth && !--depth)
            vec_push(frozen, (struct byte_range){region, end - text});
        else if (str_starts_with(order, "freeze"))
            vec_push(frozen, (struct byte_range){start - text, last - text});
    }
    if (depth)
        vec_push(frozen, (struct byte_range){region, source->len});
    byte_ranges_join(frozen);
}
