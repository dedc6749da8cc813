// PCRE2 patterns, with JIT and a match limit. Subjects are bytes, and ^ and $ match at every line.
// A compiled pattern may be shared between threads.
#pragma once

#include <stddef.h>

#include "common/base/error.h"
#include "common/base/strbuf.h"

struct regex;

// A group that took no part has start == NULL.
struct regex_span {
    const char *start;
    size_t len;
};

struct regex *regex_compile(const char *pattern, struct error *error);
// Matches `text` itself.
struct regex *regex_compile_literal(const char *text, struct error *error);
void regex_free(struct regex *regex);

// Finds the first match and fills in up to `group_count` groups, the whole match first.
// A search that runs into the limit counts as no match.
bool regex_search(const struct regex *regex, const char *text, size_t len, struct regex_span *groups,
                  size_t group_count);
// The same from offset `start` on, with the text before it still in view of ^, \b and look-behinds.
bool regex_search_from(const struct regex *regex, const char *text, size_t len, size_t start,
                       struct regex_span *groups, size_t group_count);
bool regex_matches(const struct regex *regex, const char *text);
// Puts `replacement`, as it is, in place of each match. An empty match is the last.
void regex_replace_all(const struct regex *regex, const char *replacement, struct strbuf *text);
