// Reading compiler output, which is cut into lines in place so that each line is a C string.
#pragma once

#include "common/base/str.h"

// Compilers read on past a NUL, as if it were a space, so scanning must too.
static inline void scan_blank_out_nuls(char *text, size_t len) {
    for (char *at = text; len && (at = memchr(at, '\0', len - (size_t)(at - text)));)
        *at = ' ';
}

// Ends the line at `*cursor` with a NUL, moves the cursor past it and returns it. NULL at the end.
static inline char *scan_line(char **cursor) {
    char *line = *cursor;
    if (!line || !*line)
        return NULL;
    char *end = strchrnul(line, '\n');
    *cursor = *end ? end + 1 : end;
    while (end > line && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return line;
}

static inline char *scan_blanks(const char *text) {
    while (*text == ' ' || *text == '\t')
        text++;
    return (char *)text;
}

static inline size_t word_length(const char *text) {
    size_t len = 0;
    while (char_is_word(text[len]))
        len++;
    return len;
}

// What follows `prefix` at the start of `text`, or NULL.
static inline char *skip_prefix(const char *text, const char *prefix) {
    return str_starts_with(text, prefix) ? (char *)text + strlen(prefix) : NULL;
}

// What follows the first `marker` in `text`, or NULL.
static inline char *skip_past(const char *text, const char *marker) {
    char *found = strstr(text, marker);
    return found ? found + strlen(marker) : NULL;
}

// The decimal number at `text`, clamped; -1 when there is none, or no text.
static inline int scan_number(const char *text) {
    if (!text || !char_is_digit(*text))
        return -1;
    int64_t value = 0;
    while (char_is_digit(*text) && value < INT32_MAX)
        value = value * 10 + (*text++ - '0');
    return value < INT32_MAX ? (int)value : INT32_MAX;
}

static inline int number_after(const char *text, const char *marker) {
    return scan_number(skip_past(text, marker));
}
