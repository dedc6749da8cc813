// What a Python pass works with. It describes one edit with the calls here, then ends it with py_emit() or
// py_emit_cut(). Those also remove the definitions that the edit leaves unused, and put `pass` in the blocks
// that it empties.
#pragma once

#include "autodd/languages/python/analysis/precedence.h"
#include "autodd/languages/python/analysis/unit.h"
#include "autodd/languages/python/sweep.h"

struct pass_context {
    const struct py_unit *unit;
    const struct py_tree *tree; // these two are the unit's
    const struct py_names *names;
    const struct pass *pass;
    struct edit_list *out;
    struct arena scratch; // lasts until the pass ends

    // The draft. Its changes are in bytes of the tree's text.
    VEC(struct replacement) changes;
    py_nodes deleted; // statements and imported names
    bool removes_hot;
    enum py_sweep_reach reach;
    struct py_sweep sweep;
};

struct pass_context py_context_for(const struct py_unit *unit, const struct pass *pass,
                                   struct edit_list *out);
void py_context_release(struct pass_context *c);

// `text` must last until the edit ends.
void py_replace_bytes(struct pass_context *c, uint32_t start, uint32_t end, const char *text);
// Deletes the tokens, and the space before them.
void py_delete_tokens(struct pass_context *c, uint32_t first, uint32_t end);
// Replaces an expression by one that binds so tightly, in parentheses if need be.
void py_replace(struct pass_context *c, uint32_t node, const char *text, enum py_binding binding);
void py_replace_by_copy(struct pass_context *c, uint32_t node, uint32_t original);
// Deletes all of the expression or statement `outer` but the expression `inner`.
void py_keep_only(struct pass_context *c, uint32_t outer, uint32_t inner);
// Deletes a statement, a decorator, an annotation, a default, an entry by its key, or an item with its comma.
void py_delete(struct pass_context *c, uint32_t node);
bool py_is_deleted(const struct pass_context *c, uint32_t node);
bool py_is_within_deleted(const struct pass_context *c, uint32_t node);
// Puts lines in front of a statement. The first has no indentation, and the last no end.
void py_insert_before(struct pass_context *c, uint32_t statement, const char *lines);
// Changes the indentation of the lines that start in the tokens, from that of `from` to that of `to`.
void py_reindent(struct pass_context *c, struct py_range tokens, uint32_t from, uint32_t to);
// The text of the tokens with the draft's changes to it, which leave the draft: the way to move code.
const char *py_take(struct pass_context *c, struct py_range tokens);
void py_discard(struct pass_context *c);

// Ends the edit. The pass, the `anchor` node (or 0) and `variant` make its key. Returns the edit, which is
// valid until the next, or NULL if it touches frozen code or a hazard, or does not suit the stage: STAGE_OPEN
// takes any edit, STAGE_GROW those that do not shrink the text, and the others those that do.
struct edit *py_emit(struct pass_context *c, uint32_t anchor, uint64_t variant, float prior);
// For an edit that changes what the program does, given the chance that what is left still runs: the more
// that it removes, the likelier that the failure goes too.
struct edit *py_emit_cut(struct pass_context *c, uint32_t anchor, uint64_t variant, float runs);
// Takes back the edit that was just emitted, if any, when it saves only bytes.
void py_drop_unless_gain(struct pass_context *c, const struct edit *edit);
// Ends the edit by applying it. The caller releases the result.
struct candidate *py_apply(struct pass_context *c);

// These strings last until the pass ends.
const char *py_text(struct pass_context *c, uint32_t node);
const char *py_name_text(struct pass_context *c, uint32_t node);
// A short name that the files do not spell. `tried` starts at 0, and makes each call give another.
const char *py_free_name(struct pass_context *c, unsigned *tried);
const char *py_format(struct pass_context *c, const char *format, ...) PRINTF_LIKE(2, 3);
uint64_t py_hash(const char *text);
// The value that a run saw, if it can be written at `place`; or NULL.
const char *py_observed(const struct pass_context *c, const char *value, uint32_t place);
