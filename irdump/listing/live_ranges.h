// Which registers are live at each SASS instruction, as nvdisasm works it out.
#pragma once

#include <string.h>

#include "irdump/listing/listing.h"

// nvdisasm's own marks. The others are ':' for a register that is only kept, and 'v' for one that is read.
enum { LIVE_NOT = ' ', LIVE_WRITTEN = '^', LIVE_READ_AND_WRITTEN = 'x' };

// Turns what `nvdisasm -plr -lrm narrow` prints into the table that a dump keeps.
void live_ranges_convert(char *printed, struct strbuf *table);
// Sets `live` and `marks` in the listing's lines.
void live_ranges_apply(struct listing *sass, char *table);

static inline char live_mark(const struct line *line, size_t reg) {
    return line->marks && strnlen(line->marks, reg + 1) > reg ? line->marks[reg] : (char)LIVE_NOT;
}
