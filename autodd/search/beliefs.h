// What the search has learnt: for each edit, the chance that it keeps the failure.
//
// A chance starts from the pass's prior, corrected by how that pass has fared. A failed batch makes each of
// its edits less likely, by Bayes' rule. An edit that failed alone is out for that candidate, and comes back
// slowly as the candidate shrinks; so a search that runs out of edits has also swept every single one.
#pragma once

#include "autodd/model/edit.h"
#include "common/base/table.h"

// Recent outcomes, seen and as the priors foretold them.
struct tally {
    double kept, lost, expected_kept, expected_lost;
};

struct pass_record {
    const struct pass *pass;
    struct tally tallies[2]; // by edit.exact
    // Totals, for the user.
    size_t tests, successes;
    double tokens_removed, seconds;
};

struct beliefs {
    struct table edits;
    uint16_t proof_epoch;
    uint64_t epoch;      // rises when failures so far cease to count for the last sweep
    struct table passes; // of struct pass_record, in the order of their first tests
};

void beliefs_init(struct beliefs *beliefs);
void beliefs_release(struct beliefs *beliefs);

// Statistics, which go to the pass of a batch's first edit.
void beliefs_count_test(struct beliefs *beliefs, const edit_set *batch, bool kept, double seconds);
void beliefs_count_gain(struct beliefs *beliefs, const edit_set *batch, double tokens);

static inline struct pass_record *beliefs_record_at(const struct beliefs *beliefs, size_t index) {
    return (struct pass_record *)beliefs->passes.values + index;
}

// 0 for an edit that is under test, or has failed on this very candidate.
double beliefs_chance(const struct beliefs *beliefs, const struct edit *edit,
                      const struct candidate *candidate);
// Whether the edit has succeeded, on this candidate or another, and nothing has cast doubt on it since.
bool beliefs_is_proven(const struct beliefs *beliefs, const struct edit *edit);
// Whether its latest success made the candidate with this hash.
bool beliefs_went_into(const struct beliefs *beliefs, const struct edit *edit, uint64_t hash);
// Whether the edit has ever failed alone.
bool beliefs_has_failed(const struct beliefs *beliefs, const struct edit *edit);
bool beliefs_any_under_test(const struct beliefs *beliefs, const edit_set *edits);

void beliefs_set_under_test(struct beliefs *beliefs, const edit_set *batch, bool under_test);
// Edits that succeeded stay likely, in case their result has to be merged with another.
void beliefs_note_success(struct beliefs *beliefs, const edit_set *batch, const struct candidate *result);
// An edit that is offered again for its own result is a new one, whatever its key.
void beliefs_note_offer(struct beliefs *beliefs, const struct edit *edit, const struct candidate *candidate);
void beliefs_note_failure(struct beliefs *beliefs, const edit_set *batch, const struct candidate *base);
// For the edits of a larger batch that one of its errors points to.
void beliefs_note_suspects(struct beliefs *beliefs, const edit_set *suspects, const struct candidate *base);
// Rules an edit out for `base` without learning from it, when it needs no test.
void beliefs_rule_out(struct beliefs *beliefs, const struct edit *edit, const struct candidate *base);
// Stops taking successes so far for granted, though they stay likely.
void beliefs_doubt_proofs(struct beliefs *beliefs);
// Lets every edit that failed on the current candidate be tried on it again.
void beliefs_doubt_failures(struct beliefs *beliefs);
// Forgets all about single edits, for a candidate that is judged in a new way.
void beliefs_forget_edits(struct beliefs *beliefs);
// Goes back to the passes' own priors. Their statistics stay.
void beliefs_forget_passes(struct beliefs *beliefs);
