// Headers that clang has precompiled, as files in the oracle's folder. Any number of threads may share them.
#pragma once

#include "autodd/model/candidate.h"

struct precompiled {
    char *source, *header; // paths
};

// Adds a file's lines `#include <...>` that only comments come before, or `all` of them. Returns whether that
// moves one ahead of other text.
bool precompiled_list_includes(const struct source *file, bool all, struct strbuf *includes);
// An odd number.
uint64_t precompiled_key(const struct strbuf *includes);

struct precompiled precompiled_at(const char *dir, uint64_t key);
void precompiled_release(struct precompiled *header);
// Writes its source. False if another has done so, whose task it is to make the header.
bool precompiled_claim(const struct precompiled *header, const struct strbuf *text);
// These add to a command of clang's that has no file yet. A header that is not made has no use.
void precompiled_add_making(const struct precompiled *header, struct strlist *clang);
bool precompiled_add_use(const struct precompiled *header, struct strlist *clang);
// It may then be claimed again.
void precompiled_remove(const char *dir, uint64_t key);
