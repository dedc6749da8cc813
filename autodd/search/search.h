// The search keeps every worker testing the most promising batch of edits.
//
// Tests run against whatever was current when they started. A success that arrives late replaces the current
// candidate if it is smaller; either way the edits of the loser count as proven, so that the next test merges
// them, and the tests after it go on from what that merge will give. Probes look for cheaper levels
// meanwhile. Successes under a shortcut are confirmed with the real command every so often, and only
// confirmed candidates are saved.
#pragma once

#include "autodd/search/blockers.h"
#include "autodd/search/job.h"
#include "autodd/search/proposal.h"
#include "common/base/progress.h"

// A candidate, and the cheapest level at which it is known to fail.
struct version {
    struct candidate *candidate;
    int level;
};

enum search_state { SEARCH_GOING, SEARCH_OUT_OF_TIME, SEARCH_INTERRUPTED, SEARCH_BROKEN };

struct search_totals {
    size_t tests, real_tests, cache_hits, parses, rollbacks;
    double test_seconds, probe_seconds, confirm_seconds, parse_seconds; // of the workers
};

struct search {
    // Set by the caller, after search_init().
    const char *preamble; // NULL once it turns out to hide the failure
    double started, deadline;
    bool trace, without_facts;
    struct progress *progress;
    // Called with each newly confirmed candidate.
    bool (*save)(void *context, struct error *error);
    void *context;

    enum search_state state;
    struct error error;
    struct version current, confirmed;
    bool preamble_confirmed; // together with `confirmed`
    bool preamble_works;     // it was confirmed with some candidate
    struct strbuf confirmed_output;
    struct search_totals totals;
    struct beliefs beliefs;
    struct proposer *proposer;

    struct oracle *oracle;
    struct pool pool;
    struct goal goal;
    struct proposal *proposal;
    struct proposal *ahead; // for what the merge under way will give
    struct table verdicts;
    VEC(struct job *) twins;    // tests that wait for a running one of the same text
    VEC(struct job *) in_doubt; // tests that failed, perhaps for assuming a merge that is still under test
    VEC(struct version) steps;  // some of the way that shortcuts led, oldest first
    int last_stage;             // of the edits that made the current candidate
    int merge_stage;            // the latest stage with a proven edit that may need merging
    uint32_t tests_started;
    size_t generation; // rises when the results of running tests cease to count
    bool cautious;     // a shortcut has misled us
    int lightest;      // the last level worth trying
    struct blocker blockers[MAX_LEVELS];
    double kept_seconds, lost_seconds; // recent means
    double next_confirm, next_facts;
    uint64_t facts_hash;
    size_t facts_below; // tokens; set when a parse failed
    const char *activity;
};

// `input` is known to fail, printing `output`.
void search_init(struct search *search, struct oracle *oracle, struct candidate *input,
                 const struct language_setup *setup, const struct strbuf *output);
void search_release(struct search *search);

// These return false once search.state is not SEARCH_GOING.

// Reduces until the goal is met or no single edit succeeds.
bool search_run(struct search *search, struct goal goal);
// Tries edits that grow the candidate, for as long as reducing what they give pays that back.
bool search_explore(struct search *search);
// Makes the real command confirm the current candidate, or else rolls back. Says which in `confirmed`.
bool search_confirm(struct search *search, bool *confirmed);

// Tests a candidate from elsewhere, and makes it current if it fails, whatever its size. If it is `unrelated`
// to the current one, every level is tried. Takes over the reference.
bool search_adopt(struct search *search, struct candidate *candidate, bool unrelated);
// Finds the cheapest level for the current candidate.
void search_choose_level(struct search *search);
// Makes a candidate current and confirmed without a test: the same text, but with flags of its own.
void search_assume(struct search *search, struct candidate *candidate);
