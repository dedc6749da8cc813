#include "common/base/lines.h"

#include "common/base/str.h"

bool line_next(struct line *rest, struct line *line) {
    if (!rest->len)
        return false;
    const char *newline = memchr(rest->text, '\n', rest->len);
    *line = (struct line){rest->text, newline ? (size_t)(newline - rest->text) : rest->len};
    size_t taken = line->len + (newline != NULL);
    *rest = (struct line){rest->text + taken, rest->len - taken};
    return true;
}

bool line_has_word(struct line line, const char *word) {
    size_t len = strlen(word);
    const char *end = line.text + line.len;
    for (const char *at = line.text; (at = memmem(at, (size_t)(end - at), word, len)); at++)
        if ((at == line.text || !char_is_word(at[-1])) && (at + len == end || !char_is_word(at[len])))
            return true;
    return false;
}

struct line line_numbered(struct line text, size_t number) {
    struct line line = {0};
    while (number && line_next(&text, &line))
        number--;
    return number ? (struct line){0} : line;
}
