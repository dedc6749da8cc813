#include "common/base/strlist.h"

#include <ctype.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/vec.h"

void strlist_release(struct strlist *list) {
    for (size_t i = 0; i < list->len; i++)
        free(list->items[i]);
    vec_release(list);
}

void strlist_add_owned(struct strlist *list, char *text) {
    vec_reserve(list, list->len + 2);
    list->items[list->len++] = text;
    list->items[list->len] = NULL;
}

void strlist_add(struct strlist *list, const char *text) {
    strlist_add_owned(list, xstrdup(text));
}

void strlist_add_all(struct strlist *list, const struct strlist *other) {
    for (size_t i = 0; i < other->len; i++)
        strlist_add(list, other->items[i]);
}

void strlist_remove(struct strlist *list, size_t index) {
    free(list->items[index]);
    memmove(list->items + index, list->items + index + 1, (list->len - index) * sizeof *list->items);
    list->len--;
}

bool strlist_contains(const struct strlist *list, const char *text) {
    for (size_t i = 0; i < list->len; i++)
        if (str_equal(list->items[i], text))
            return true;
    return false;
}

const char *strlist_after(const struct strlist *list, const char *text) {
    for (size_t i = 0; i + 1 < list->len; i++)
        if (str_equal(list->items[i], text))
            return list->items[i + 1];
    return NULL;
}

const char *strlist_value(const struct strlist *list, const char *name) {
    size_t len = strlen(name);
    for (size_t i = list->len; i-- > 0;)
        if (strncmp(list->items[i], name, len) == 0 && list->items[i][len] == '=')
            return list->items[i] + len + 1;
    return NULL;
}

void strlist_join_shell(const struct strlist *list, struct strbuf *out) {
    for (size_t i = 0; i < list->len; i++) {
        if (i)
            strbuf_add_char(out, ' ');
        strbuf_add_shell_word(out, list->items[i]);
    }
}

// Returns the end of the word, or NULL when a quote is left open.
static const char *read_word(const char *at, struct strbuf *word) {
    char quote = 0;
    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        bool escapes = *at == '\\' && at[1] && quote != '\'' && (!quote || strchr("\"\\$`", at[1]));
        if (escapes)
            strbuf_add_char(word, *++at);
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else
            strbuf_add_char(word, *at);
    }
    return quote ? NULL : at;
}

bool strlist_split_shell(struct strlist *list, const char *line, struct error *error) {
    for (const char *at = line;;) {
        while (isspace((unsigned char)*at))
            at++;
        if (!*at)
            return true;
        struct strbuf word = {0};
        at = read_word(at, &word);
        if (!at) {
            strbuf_release(&word);
            return error_set(error, "a quote is left open in: %s", line);
        }
        strlist_add_owned(list, strbuf_detach(&word));
    }
}
