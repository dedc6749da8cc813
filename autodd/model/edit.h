// An edit is a set of replacements in one candidate. Any set of edits to a candidate can be applied together.
#pragma once

#include "autodd/model/candidate.h"
#include "autodd/model/pass.h"
#include "common/base/arena.h"

enum replacement_kind {
    REPLACE_TEXT,      // bytes [start, end) of a file become `text`
    REPLACE_LIST_ITEM, // they go, and so does one comma beside them

    REPLACE_DROP_ARGS, // flags [start, end) go
};

struct replacement {
    enum replacement_kind kind;
    uint32_t file, start, end;
    const char *text;
    uint32_t len;
};

struct edit {
    uint64_t key; // the same for "the same edit" to any descendant of the candidate; never 0
    const struct pass *pass;
    const struct replacement *replacements;
    uint32_t count;
    int32_t gain; // an estimate of the tokens removed or left unreachable; 0 or less if it saves none
    float prior;  // the pass's guess of the chance that this edit keeps the failure
    bool alone;   // already a batch, or a rival of its neighbours: do not batch it with untested edits
    bool exact;   // it keeps what a program computes, so it is batched, and judged, only with its like
};

typedef VEC(const struct edit *) edit_set;

// Owns its edits and their texts. A zeroed one is empty.
struct edit_list {
    VEC(struct edit) edits;
    struct arena arena;
};

void edit_list_release(struct edit_list *list);

// Applies edits that were proposed for `base`, and returns a new candidate. Deletions that overlap are
// joined, and a replacement that lies inside another is swallowed by it. An edit that clashes in any other
// way with an earlier one is left out whole; `applied`, unless NULL, says which went in. Tokens never fuse
// across a cut. Takes O(text + replacements * log), and is safe to call from several threads.
struct candidate *candidate_apply(const struct candidate *base, const struct edit *const *edits, size_t count,
                                  bool *applied);
