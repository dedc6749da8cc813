// Small questions about C strings.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool str_equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool str_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// For bytes that need not end with a NUL.
static inline bool bytes_start_with(const char *bytes, size_t len, const char *prefix) {
    return len >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

static inline bool char_is_digit(char c) {
    return c >= '0' && c <= '9';
}

// An ASCII letter, a digit or an underscore.
static inline bool char_is_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || char_is_digit(c) || c == '_';
}

bool str_ends_with(const char *text, const char *suffix);
// The caller frees it.
char *str_replace_all(const char *text, const char *old, const char *new);
// Where `name` stands among `count` names, or -1.
int str_index(const char *const *names, int count, const char *name);

// These accept only a whole string that holds one decimal number.
bool str_to_int(const char *text, int64_t min, int64_t max, int64_t *value);
bool str_to_double(const char *text, double *value); // finite values only
