// A status line for long work: redrawn in place on a terminal, and otherwise printed as a plain line
// every few seconds.
#pragma once

#include <stdio.h>

#include "common/base/error.h"

struct progress {
    FILE *stream; // NULL shows nothing
    bool live, drawn;
    double last_shown;
};

// For --no-progress: whatever is initialized later shows nothing.
void progress_turn_off(void);

void progress_init(struct progress *progress, FILE *stream);
// Whether an update would be shown now, for callers whose text is costly to make.
bool progress_due(const struct progress *progress);
// One line, without a newline. Cheap to call often.
void progress_update(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
// Prints a line that stays, unless nothing is shown.
void progress_note(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
// Takes the line off the screen, before other output or at the end.
void progress_clear(struct progress *progress);
