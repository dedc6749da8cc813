// A candidate is a set of files plus the command's flags. Once built it never changes, and it is
// reference-counted, so threads may share one.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "common/base/strlist.h"
#include "common/base/vec.h"

// The limits on input. Passes recurse over brackets and index text with 32 bits.
enum { SOURCE_MAX_BYTES = 256 << 20, SOURCE_MAX_NESTING = 1000 };

// Tokens as their languages count them, a flag counting as one; then bytes; then the numbers, so that sizes
// shrink too.
struct cost {
    size_t tokens, bytes;
    uint64_t numbers;
};

static inline bool cost_less(struct cost a, struct cost b) {
    return a.tokens != b.tokens ? a.tokens < b.tokens
           : a.bytes != b.bytes ? a.bytes < b.bytes
                                : a.numbers < b.numbers;
}

// Of every run of digits, each up to a cap.
uint64_t sum_of_numbers(const char *text, size_t len);

// Every byte has an origin, a number that it keeps however the text around it is edited. Keys of edits and
// libclang's facts refer to origins, which is how both outlive a reparse. A run gives the origin of the byte
// at `offset`; the following bytes count up from it.
struct origin_run {
    uint32_t offset;
    uint64_t origin;
};

// The includes or imports of a text. Without any, the hash is 0 too.
struct imports {
    size_t count;
    uint64_t hash;
};

struct source {
    atomic_int references;
    const struct language *language;
    char *name;
    char *text; // followed by a NUL
    size_t len, tokens;
    uint64_t numbers, hash;
    struct imports imports;
    VEC(struct origin_run) origins;
};

struct candidate {
    atomic_int references;
    VEC(struct source *) files; // the same names in the same order throughout a reduction
    struct strlist args;        // only flags that may be removed, each followed by its separate value if any
    struct cost cost;
    size_t tokens; // in the files alone: the size to report
    uint64_t hash; // of names, texts and flags
    struct imports imports;
};

// Refuses text that is binary, too long or too deeply nested. Check input with it before adding it.
bool source_check(const char *text, size_t len, struct error *error);
uint64_t source_origin(const struct source *source, uint32_t offset);

// Build a candidate with these before sharing it. Names are paths in any one style, absolute or relative.
struct candidate *candidate_create(void);
void candidate_add_file(struct candidate *candidate, const struct language *language, const char *name,
                        const char *text, size_t len);
void candidate_add_arg(struct candidate *candidate, const char *arg);
// For a file that was just added, and is made of the bytes of others. Without any runs, it keeps its own.
void source_set_origins(struct source *source, const struct origin_run *runs, size_t count);
// Shares a file of another candidate.
void candidate_share_file(struct candidate *candidate, struct source *source);

// With the same files, but no text in them.
struct candidate *candidate_emptied(const struct candidate *candidate);
// A candidate of one file.
struct candidate *candidate_of_text(const struct language *language, const char *name, const char *text,
                                    size_t len);

struct candidate *candidate_retain(struct candidate *candidate);
void candidate_release(struct candidate *candidate); // accepts NULL

// How many of its files have any tokens.
size_t candidate_count_needed(const struct candidate *candidate);
