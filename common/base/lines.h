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
// From 1. Its text is NULL if there is no such line.
struct line line_numbered(struct line text, size_t number);

bool line_has_word(struct line line, const char *word);
