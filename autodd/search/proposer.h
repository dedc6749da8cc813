// Runs the passes of a candidate's languages. It deals the files out among readers, and numbers their edits'
// files as the candidate does. For one thread at a time.
#pragma once

#include "autodd/model/language.h"
#include "autodd/model/tester.h"

struct proposer;

// Serves every candidate that has the files of `input`. `setup` must outlive it.
struct proposer *proposer_create(const struct candidate *input, const struct language_setup *setup);
void proposer_free(struct proposer *proposer);

// Appends the edits of a stage's passes, or only of those with a role.
void proposer_propose(struct proposer *proposer, struct candidate *candidate, enum pass_stage stage,
                      enum pass_role role, struct edit_list *out);

// These call on the languages' members of the same names.
void proposer_note_failure(struct proposer *proposer, struct candidate *candidate,
                           const struct strbuf *output);
bool proposer_note_rejection(struct proposer *proposer, const struct edit *edit, const struct strbuf *output);
struct candidate *proposer_rename(struct proposer *proposer, struct candidate *candidate, const char *keep);
struct candidate *proposer_format(struct proposer *proposer, struct candidate *candidate);

// The name that a line of output misses, in any of the candidate's languages; or NULL. The caller frees it.
char *candidate_missing_name(const struct candidate *candidate, struct line line);

// A language's study, from the wish for it to its result. A zeroed one is empty.
struct study {
    const struct language_study *kind;
    const struct proposer *proposer;
    const struct part *part;
    struct candidate *whole, *files;
    int level; // for its trials
    double timeout;
    atomic_bool is_cancelled;
    void *result; // NULL if it failed
    struct error error;
};

// Whether some language's study is to come before any test.
bool proposer_studies_first(const struct proposer *proposer);
// Fills in `study`, but for its level and timeout, if one is likely to bring new edits.
bool proposer_wants_study(struct proposer *proposer, struct candidate *candidate, struct study *study);
// Takes a struct study.
tester_chore study_make;
// Gives the result to the reader that wanted it.
void study_deliver(struct study *study);
void study_release(struct study *study);
