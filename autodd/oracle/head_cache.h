// Skipping the preprocessor. Most candidates start with the same directives, and go on with code that uses no
// macros but CUDA's keywords. That head is preprocessed once, and each such body is appended to it.
#pragma once

#include "common/base/strbuf.h"
#include "common/base/table.h"

enum { HEAD_KEYWORDS = 9, HEADS_KEPT = 3 };

struct head {
    uint64_t key; // 0: unused
    uint64_t last_use;
    char *path; // of the preprocessed text; NULL if this head cannot be used
    struct table macros;
    char *expansions[HEAD_KEYWORDS];
};

// One for each worker. A zeroed one is empty.
struct head_cache {
    struct head heads[HEADS_KEPT];
    uint64_t uses;
};

void head_cache_release(struct head_cache *cache);

// The length of the directives and comments that a text starts with, or SIZE_MAX if a directive other than
// #pragma comes later.
size_t head_length(const char *text, size_t len);
// The entry for `key`. If `is_new`, it took the place of the oldest and is to be filled.
struct head *head_cache_find(struct head_cache *cache, uint64_t key, bool *is_new);

// Adds the text to preprocess, with -dD, in order to fill an entry.
void head_add_probe(struct strbuf *probe, const char *text, size_t head_len);
// Takes in the preprocessor's output for the probe, and keeps its text in the file `path`.
void head_fill(struct head *head, const struct strbuf *output, const char *path);
// Writes what the preprocessor would make of `text`, which is called `name`. False if that takes the real
// one.
bool head_write_preprocessed(const struct head *head, const char *text, size_t len, size_t head_len,
                             const char *name, const char *path);
