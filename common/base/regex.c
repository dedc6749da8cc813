#include "common/base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "common/base/alloc.h"

enum { MATCH_LIMIT = 10 * 1000 * 1000 };

struct regex {
    pcre2_code *code;
    pcre2_match_context *limits;
};

static struct regex *compile(const char *pattern, uint32_t options, struct error *error) {
    int status;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &status, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(status, reason, sizeof reason);
        error_set(error, "bad regular expression '%s' at offset %zu: %s", pattern, offset, reason);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); // where this fails, the interpreter runs

    struct regex *regex = xmalloc(sizeof *regex);
    *regex = (struct regex){code, pcre2_match_context_create(NULL)};
    pcre2_set_match_limit(regex->limits, MATCH_LIMIT);
    return regex;
}

struct regex *regex_compile(const char *pattern, struct error *error) {
    return compile(pattern, PCRE2_MULTILINE, error);
}

struct regex *regex_compile_literal(const char *text, struct error *error) {
    return compile(text, PCRE2_LITERAL, error);
}

void regex_free(struct regex *regex) {
    if (!regex)
        return;
    pcre2_match_context_free(regex->limits);
    pcre2_code_free(regex->code);
    free(regex);
}

bool regex_search(const struct regex *regex, const char *text, size_t len, struct regex_span *groups,
                  size_t group_count) {
    return regex_search_from(regex, text, len, 0, groups, group_count);
}

bool regex_search_from(const struct regex *regex, const char *text, size_t len, size_t start,
                       struct regex_span *groups, size_t group_count) {
    pcre2_match_data *data = pcre2_match_data_create_from_pattern(regex->code, NULL);
    int found = pcre2_match(regex->code, (PCRE2_SPTR)text, len, start, 0, data, regex->limits);
    if (found == PCRE2_ERROR_JIT_STACKLIMIT)
        found = pcre2_match(regex->code, (PCRE2_SPTR)text, len, start, PCRE2_NO_JIT, data, regex->limits);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(data);
    for (size_t i = 0; found > 0 && i < group_count; i++) {
        groups[i] = (struct regex_span){0};
        if (i < (size_t)found && bounds[2 * i] != PCRE2_UNSET)
            groups[i] = (struct regex_span){text + bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]};
    }
    pcre2_match_data_free(data);
    return found > 0;
}

bool regex_matches(const struct regex *regex, const char *text) {
    return regex_search(regex, text, strlen(text), NULL, 0);
}

void regex_replace_all(const struct regex *regex, const char *replacement, struct strbuf *text) {
    struct strbuf out = {0};
    size_t at = 0;
    struct regex_span match;
    while (regex_search_from(regex, strbuf_text(text), text->len, at, &match, 1) && match.len) {
        strbuf_add(&out, text->data + at, (size_t)(match.start - text->data) - at);
        strbuf_add_str(&out, replacement);
        at = (size_t)(match.start - text->data) + match.len;
    }
    strbuf_add(&out, strbuf_text(text) + at, text->len - at);
    strbuf_release(text);
    *text = out;
}
