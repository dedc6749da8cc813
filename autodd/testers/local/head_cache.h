// Skipping most of the preprocessor's work. Most candidates start with the same includes. That head is
// preprocessed once, and each body is appended to it: as it is, if it uses no macros but CUDA's keywords, and
// else once it has been preprocessed with the head's macros alone.
#pragma once

#include "common/base/lines.h"
#include "common/base/strbuf.h"
#include "common/base/table.h"

enum { HEAD_KEYWORDS = 9 };

struct head {
    uint64_t key; // 0: unused
    uint64_t last_use;
    int users;
    bool settled, usable;
    char *path;        // of the preprocessed text
    char *macros_path; // of a header that defines what the head does
    struct table macros;
    char *expansions[HEAD_KEYWORDS];
};

// Shared by at most `threads` threads, each of which holds one head at a time. Its files go in `dir`.
struct head_cache *head_cache_create(const char *dir, int threads);
void head_cache_free(struct head_cache *cache); // accepts NULL

// The length of the directives and comments that a text starts with, as far as they include files; or
// SIZE_MAX if it includes one later.
size_t head_length(const char *text, size_t len);

// The entry for `key`, once any other thread has filled it. Unless it is settled, it took the place of the
// oldest, and the caller is to fill it before giving it back.
struct head *head_cache_take(struct head_cache *cache, uint64_t key);
// An entry that is not to be `kept` is left for the next taker to fill.
void head_cache_give_back(struct head_cache *cache, struct head *head, bool kept);

// Adds the text to preprocess, with -dD, in order to fill an entry.
void head_add_probe(struct strbuf *probe, const char *text, size_t head_len);
// Takes in the preprocessor's output for the probe.
void head_fill(struct head *head, const struct strbuf *output);

// These take a whole text, and a usable head of it.

// Adds what the preprocessor would make of its body, in a file called `name`. False if that takes the real
// one.
bool head_expand_body(const struct head *head, struct line text, size_t head_len, const char *name,
                      struct strbuf *body);
// Adds the text for that to preprocess, after `macros_path`.
void head_add_lone_body(struct strbuf *source, struct line text, size_t head_len);
// Replaces `body` with its part of the output.
bool head_find_body(const struct strbuf *output, struct strbuf *body);
bool head_write_with_body(const struct head *head, const struct strbuf *body, const char *path);
