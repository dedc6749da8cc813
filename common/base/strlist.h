// A list of strings that it owns. A zeroed one is empty. Once anything was added, items[len] is NULL,
// so that `items` serves as an argv.
#pragma once

#include "common/base/strbuf.h"

struct strlist {
    char **items;
    size_t len, capacity;
};

void strlist_release(struct strlist *list);
void strlist_add(struct strlist *list, const char *text);
// Takes over a string from malloc.
void strlist_add_owned(struct strlist *list, char *text);
void strlist_add_all(struct strlist *list, const struct strlist *other);
void strlist_remove(struct strlist *list, size_t index);
bool strlist_contains(const struct strlist *list, const char *text);
// The item that follows the first `text`, or NULL.
const char *strlist_after(const struct strlist *list, const char *text);
// In a list of NAME=VALUE, the last value of `name`, or NULL.
const char *strlist_value(const struct strlist *list, const char *name);

// Writes the list as a command line that a POSIX shell splits back into the same words.
void strlist_join_shell(const struct strlist *list, struct strbuf *out);
// Adds the words of a command line, obeying quotes and backslashes and expanding nothing.
bool strlist_split_shell(struct strlist *list, const char *line, struct error *error);
