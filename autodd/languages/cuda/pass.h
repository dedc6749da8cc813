// The table of passes, and the proposer that runs them. Passes never run a compiler.
#pragma once

#include "autodd/languages/cuda/facts.h"
#include "autodd/model/edit.h"

// Ask for a stage's edits only once the earlier stages offer nothing better: later ones propose many more.
enum pass_stage {
    // Lays code bare: folds headers, expands macros. Keep an edit that keeps the failure even if it grows the
    // file; these run out by themselves.
    STAGE_OPEN,
    STAGE_COARSE, // unreachable code, whole declarations, includes, bodies
    STAGE_MEDIUM, // statements, parameters, templates, inlining
    STAGE_FINE,   // expressions, types, qualifiers, flags
    STAGE_LAST,   // long shots, for when all else is stuck
    STAGE_GROW,   // may cost tokens: keep an edit only if what follows pays that back
    STAGE_COUNT,
};

struct pass_context;

struct pass {
    const char *name;
    enum language language;
    enum pass_stage stage;
    void (*propose)(struct pass_context *context);
};

extern const struct pass pass_table[];
extern const size_t pass_count;

// Holds the parse of the latest candidate, and what was learnt from compilers. For one thread at a time.
struct proposer;

struct proposer *proposer_create(void);
void proposer_free(struct proposer *proposer);

// Appends the edits of every pass of a stage. None touches frozen code. The parse is kept, and the candidate
// retained, until another candidate is given.
void proposer_propose(struct proposer *proposer, struct candidate *candidate, enum pass_stage stage,
                      struct edit_list *out);
void proposer_propose_pass(struct proposer *proposer, struct candidate *candidate, const struct pass *pass,
                           struct edit_list *out);

// Gives the output of a test of `candidate` that showed the failure. The names and lines in it are clues to
// what must stay. Call it for the input, and again after each edit of STAGE_OPEN.
void proposer_note_failure(struct proposer *proposer, struct candidate *candidate, const char *output,
                           size_t len);
// Reports that an edit, tested by itself, lost the failure, with the compiler's output. Returns true if
// proposing its stage again would now give new edits: a large cut, repaired or split.
bool proposer_note_rejection(struct proposer *proposer, const struct edit *edit, const char *output,
                             size_t len);

// Says that candidates will be run, so that edits should keep them well defined.
void proposer_expect_runs(struct proposer *proposer);

// Takes over facts about this candidate or an ancestor. They serve for all the code that survives.
void proposer_set_facts(struct proposer *proposer, struct facts *facts);
// Whether facts_collect() is likely to bring new edits: there are no facts yet, or rewrites outdated them.
bool proposer_wants_facts(struct proposer *proposer, struct candidate *candidate);
