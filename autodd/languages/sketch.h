// Builds edits to one file from ranges of its bytes. A pass describes an edit with the sketch_ calls, in any
// order, and ends it with sketch_emit().
#pragma once

#include "autodd/languages/byte_ranges.h"
#include "autodd/model/language.h"

// Set the first five fields and zero the rest.
struct sketch {
    const struct source *source;
    const byte_range_vec *frozen;
    const struct pass *pass;
    struct edit_list *out;
    uint32_t file; // the number of `source` in its candidate
    VEC(struct replacement) changes;
    struct arena scratch;
};

void sketch_release(struct sketch *sketch);

// `text` must last until the edit ends. Insertions at one place keep their order.
void sketch_replace(struct sketch *sketch, uint32_t start, uint32_t end, const char *text);
// Deletes an item of a comma list, and a comma with it.
void sketch_delete_item(struct sketch *sketch, uint32_t start, uint32_t end);
// A string that lasts as long as the sketch.
const char *sketch_format(struct sketch *sketch, const char *format, ...) PRINTF_LIKE(2, 3);

// For an edit of the whole file, which no one place stands for.
#define SKETCH_NO_ANCHOR UINT32_MAX

// Ends the edit. A change inside another is dropped. The pass, the origin of the byte at `anchor` and
// `variant` make the key. Returns the edit, which is valid until the next, or NULL if it touches frozen code
// or does not suit the stage: STAGE_OPEN takes any edit, STAGE_GROW those that do not shrink the text, and
// the others those that do.
struct edit *sketch_emit(struct sketch *sketch, uint32_t anchor, uint64_t variant, float prior);
// Ends the edit by applying it to `files`, the sketch's candidate. The caller releases the result.
struct candidate *sketch_apply(struct sketch *sketch, struct candidate *files);

// The lines that "autodd: freeze" markers protect, whatever a comment looks like: from freeze-start to
// end-freeze, and a lone marker's line, with the next one if the marker has its line to itself.
void find_frozen_lines(const struct source *source, byte_range_vec *frozen);
