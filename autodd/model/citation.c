#include "autodd/model/citation.h"

#include <stdlib.h>

#include "common/base/str.h"

const char *cited_number(const char *text, const char *at, const char *name) {
    if (!str_starts_with(at, name) || (at > text && (char_is_word(at[-1]) || at[-1] == '.')))
        return NULL;
    at += strlen(name);
    at += str_starts_with(at, ", line ") ? strlen(", line ") : *at == ':' || *at == '(';
    return char_is_digit(*at) ? at : NULL;
}

size_t cited_line(struct line line, const char *name) {
    for (const char *at = line.text; at < line.text + line.len; at++) {
        const char *number = cited_number(line.text, at, name);
        if (number)
            return strtoul(number, NULL, 10);
    }
    return 0;
}
