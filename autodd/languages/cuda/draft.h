// What a pass works with. It describes one edit with the draft_ calls, then ends it with draft_emit().
// Ranges are tokens [first, end) of the unit unless they say bytes.
#pragma once

#include "autodd/languages/cuda/analysis/fact_table.h"
#include "autodd/languages/cuda/analysis/unit.h"
#include "autodd/languages/cuda/facts.h"
#include "autodd/model/edit.h"

struct pass_context {
    const struct unit *unit;
    const struct tokens *tokens; // these four are the unit's
    const struct token *at;
    const struct node *nodes;
    const struct names *names;
    const struct facts *facts;   // may be NULL
    const struct values *values; // may be NULL
    const uint32_t *hot_before;  // see clues.h; may be NULL
    const double *pull_before;   // see pull.h; may be NULL
    const uint8_t *laid_out;     // see layouts.h; may be NULL
    struct cut_memory *cuts;
    bool counts_registers; // see clues.h
    bool runs;             // the program is run, not only compiled
    bool sound;            // it must gain no missing return, unset variable or endless loop
    bool zeroes_arrays;    // nor an unset element; see zeroed_arrays.c
    bool keeps_barriers;   // the failure is a race; see takes_a_barrier()
    bool files_need_code;  // the compiler has refused an empty one
    const struct pass *pass;
    struct edit_list *out;
    double released;               // by the draft, once prior_of_deletion() has weighed it
    bool is_exact;                 // see draft_set_exact()
    bool may_thaw;                 // set by a pass whose edits leave frozen code meaning what it did
    VEC(struct replacement) draft; // in bytes of the unit
    struct arena scratch;          // lasts until the pass ends
};

struct pass_context pass_context_for(const struct unit *unit, const struct pass *pass, struct edit_list *out);
void pass_context_release(struct pass_context *c);

void draft_replace(struct pass_context *c, uint32_t first, uint32_t end, const char *text);
void draft_replace_bytes(struct pass_context *c, uint32_t start, uint32_t end, const char *text);
void draft_insert_after(struct pass_context *c, uint32_t t, const char *text);
void draft_delete(struct pass_context *c, uint32_t first, uint32_t end);
// Deletes all of `outer` but `inner`.
void draft_keep_only(struct pass_context *c, struct span outer, struct span inner);
// Deletes an item of a comma list, and a comma with it.
void draft_delete_item(struct pass_context *c, uint32_t first, uint32_t end);
// Deletes a node so that what is around it stays well-formed.
void draft_delete_node(struct pass_context *c, uint32_t n);
// Takes the keyword off a function's own return statements, which leaves their expressions.
void draft_drop_returns(struct pass_context *c, uint32_t function);
// The text of a range with the draft's changes to it, which leave the draft: the way to move or copy code.
const char *draft_take(struct pass_context *c, uint32_t first, uint32_t end);
void draft_discard(struct pass_context *c);

// Says whether the draft keeps what the program computes. If that is run, the edit is then all but sure.
void draft_set_exact(struct pass_context *c, bool is_exact);

// Ends the edit. The pass, the origin of the `anchor` token and `variant` make its key. Returns the edit,
// which is valid until the next, or NULL if it touches frozen code or does not suit the stage: only
// STAGE_OPEN and STAGE_GROW take edits that do not shrink the text, and STAGE_GROW takes no others.
struct edit *draft_emit(struct pass_context *c, uint32_t anchor, uint64_t variant, float prior);
// For an edit that is best tested by itself.
struct edit *draft_emit_alone(struct pass_context *c, uint32_t anchor, uint64_t variant, float prior);
// A whole edit that deletes one range.
void propose_deletion(struct pass_context *c, uint32_t first, uint32_t end, float prior);
// The prior of a draft that deletes code, given the chance that what is left still compiles. The more of the
// program goes with it, the likelier that the failure does; the clues, if any, say more. The edit's gain then
// counts the code that it leaves unreachable too.
float prior_of_deletion(struct pass_context *c, float compiles);
// Whether the failure of a program is at no line, as a wrong result is, so that most of what runs is needed.
static inline bool needs_its_values(const struct pass_context *c) {
    return c->runs && !c->hot_before;
}
bool range_is_hot(const struct pass_context *c, uint32_t first, uint32_t end);

// These strings last until the pass ends.
const char *text_of(struct pass_context *c, uint32_t first, uint32_t end);
const char *text_format(struct pass_context *c, const char *format, ...) PRINTF_LIKE(2, 3);
uint64_t hash_text(const char *text);

const struct fact *fact_on(const struct pass_context *c, enum fact_kind kind, uint32_t t);
// A fact's text as it can be written in this candidate, or NULL if it names something unnameable.
const char *fact_text(struct pass_context *c, const struct fact *fact);

#define FOR_NODES(n, c) for (uint32_t n = 1; (n) < (c)->unit->outline.count; (n)++)
#define FOR_TOKENS(t, c) for (uint32_t t = 1; (t) < (c)->tokens->end; (t)++)
