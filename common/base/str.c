#include "common/base/str.h"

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

int str_number_before(const char *text, const char *marker) {
    const char *at = strstr(text, marker);
    while (at && at > text && isdigit((unsigned char)at[-1]))
        at--;
    long long number = at && isdigit((unsigned char)*at) ? strtoll(at, NULL, 10) : 0;
    return number < INT32_MAX ? (int)number : INT32_MAX;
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
