// Going through a text by lines.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct line {
    const char *text;
    size_t len;
};

// Takes the first line off `rest`. False when none is left.
bool line_next(struct line *rest, struct line *line);

bool line_has_word(struct line line, const char *word);
