// The source files that a dump's stages point to. Each has one number, however a stage spells its path,
// and its text comes from the copy in the dump.
#pragma once

#include "common/base/strbuf.h"
#include "common/base/strmap.h"
#include "common/base/vec.h"

struct source_file {
    const char *path; // absolute, without . and ..
    const char *copy; // below the dump folder, or NULL
    bool own;         // the user's code, not a library's
    bool loaded, looked_for;
    struct strbuf text;
    VEC(const char *) lines;
};

struct sources {
    const char *dump_dir, *compile_dir;
    VEC(struct source_file) files; // the compiled file is the first
    struct strmap by_spelling;
    struct arena arena;
};

// Keeps the two pointers.
void sources_init(struct sources *sources, const char *dump_dir, const char *compile_dir);
void sources_release(struct sources *sources);

// Adds the file if it is new.
int sources_find(struct sources *sources, const char *path);
// For a path that starts at a quote, with C's escapes. Sets `*end`, if given, to after the closing quote.
int sources_find_quoted(struct sources *sources, const char *quoted, const char **end);

static inline struct source_file *sources_file(const struct sources *sources, int file) {
    return &sources->files.items[file];
}

// Lines count from 1. NULL when the dump does not hold the line.
const char *sources_line(struct sources *sources, int file, int line);
