// The search keeps every worker testing the most promising batch of edits. docs/architecture.md has its
// invariants.
//
// Tests run against whatever was current when they started. A success that arrives late replaces the current
// candidate if it is smaller; either way the edits of the loser count as proven, so that the next test merges
// them, and the tests after it go on from what that merge will give. Probes look for cheaper levels
// meanwhile. Successes under a shortcut are confirmed with the real command every so often, and only
// confirmed candidates are saved.
#pragma once

#include "autodd/search/agenda.h"
#include "autodd/search/history.h"
#include "autodd/search/ladder.h"
#include "autodd/search/pace.h"
#include "autodd/search/status.h"
#include "autodd/search/waiting.h"

// What it points to must outlive the search.
struct search_plan {
    struct tester *tester;
    const struct language_setup *setup;
    const char *preamble; // may be NULL
    double started;       // on the tester's clock
    struct progress *progress;
    bool trace;
    // Called with each newly confirmed candidate.
    bool (*save)(void *context, struct error *error);
    void *context;
};

// What follows once no edit is left. What it points to must last until then.
struct ending {
    bool is_untidied;            // only a confirmation, and that of the text as it is
    const char *kept_names;      // a text whose names tidying leaves alone
    const struct strlist *flags; // which the failure may do without
};

// Anyone may read a piece. Only the file that is named after it writes to it.
struct search {
    struct search_plan plan;
    struct status status;
    struct history history;
    struct beliefs beliefs;
    struct agenda agenda;
    struct pool pool;
    struct waiting waiting;
    struct ladder ladder;
    struct pace pace;
    struct ending ending; // zeroed while it is not known
};

// `input` is known to fail, printing `output`.
void search_init(struct search *search, const struct search_plan *plan, struct candidate *input,
                 const struct strbuf *output);
void search_release(struct search *search);

static inline bool search_is_going(const struct search *search) {
    return search->status.state == SEARCH_GOING;
}

static inline struct candidate *search_current(const struct search *search) {
    return search->history.current.candidate;
}

static inline struct candidate *search_confirmed(const struct search *search) {
    return search->history.confirmed.candidate;
}

// These return false once the search has stopped.

// Reduces until the goal is met or no single edit succeeds.
bool search_run(struct search *search, struct goal goal);
// Tries edits that grow the candidate, for as long as reducing what they give pays that back.
bool search_explore(struct search *search);
// Makes the real command confirm the current candidate, or else rolls back. Says which in `confirmed`.
bool search_confirm(struct search *search, bool *confirmed);

// Tests a candidate from elsewhere, and makes it current if it fails, whatever its size. If it is `unrelated`
// to the current one, every level is tried. Takes over the reference.
bool search_adopt(struct search *search, struct candidate *candidate, bool unrelated);
// The same for an unrelated one, which the real command confirms meanwhile.
bool search_adopt_and_confirm(struct search *search, struct candidate *candidate);
// Goes on from a candidate that an earlier search confirmed. False if it fails no longer. Takes over the
// reference.
bool search_resume(struct search *search, struct candidate *candidate);
// Forgets how passes and studies have fared, before a candidate that is nothing like those so far.
void search_start_afresh(struct search *search);
// Gives up any rehearsals of an earlier one.
void search_expect_ending(struct search *search, struct ending ending);
// Renames and lays out the current candidate, as far as it still fails.
void search_tidy(struct search *search);
// Waits until the tester has nothing to do.
void search_rest(struct search *search);
// The last confirmation of a search that was stopped: if `tidies`, of the current candidate laid out
// afresh.
void search_wrap_up(struct search *search, bool tidies);
// Finds the cheapest level for the current candidate.
void search_choose_level(struct search *search);
// Has the idle workers begin what the ending asks of the current candidate.
void search_rehearse(struct search *search);
// Drops the flags of the ending that the confirmed candidate fails without.
void search_drop_flags(struct search *search);
