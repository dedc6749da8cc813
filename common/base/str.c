#include "common/base/str.h"

#include "common/base/strbuf.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

bool str_ends_with(const char *text, const char *suffix) {
    size_t text_len = strlen(text), suffix_len = strlen(suffix);
    return text_len >= suffix_len && str_equal(text + text_len - suffix_len, suffix);
}

int str_index(const char *const *names, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (str_equal(names[i], name))
            return i;
    return -1;
}

bool str_to_int(const char *text, int64_t min, int64_t max, int64_t *value) {
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || end == text || *end || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

bool str_to_double(const char *text, double *value) {
    char *end;
    double parsed = strtod(text, &end);
    if (end == text || *end || !isfinite(parsed))
        return false;
    *value = parsed;
    return true;
}

char *str_replace_all(const char *text, const char *old, const char *new) {
    struct strbuf out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        strbuf_addf(&out, "%.*s%s", (int)(at - text), text, new);
    strbuf_add_str(&out, text);
    return strbuf_detach(&out);
}
