// The edits on offer for one candidate, proposed stage by stage as the earlier ones run dry.
#pragma once

#include "autodd/search/batch.h"
#include "autodd/search/proposer.h"

#define LONG_SHOT_CHANCE 0.02

// What a search is after. A zeroed one asks for everything.
struct goal {
    enum pass_role only;
    double least_share; // stop when a test is expected to remove less of the candidate
    bool tokens_only;   // leave out edits that save only bytes
    bool full_headers;  // shed no implicit headers
    bool own_flags;     // the candidate's flags replace the command's
    bool singly;        // there are workers enough to test each edit by itself
    bool excursion;     // from a grown candidate: confirm nothing, and retry only coarse edits
};

// Shared with the jobs that test its edits.
struct proposal {
    int references;
    struct candidate *base;
    struct edit_list stages[STAGE_COUNT];
    int opened;        // how many stages were proposed
    struct table seen; // hashes of the changes that the edits make
    double seconds;    // spent on proposing
    uint64_t current;  // the hash of the current candidate, if that is `base` with some of these edits
    bool ahead;        // `base` is still under test, so the edits that are under test are not merged again
    bool bet;          // and it may well fail, so long shots are not on offer
    bool study_considered;
    struct candidate *tidied; // see ending_foresee(); or NULL
    struct pairs *pairs;      // see pairs.h; or NULL
};

struct proposal *proposal_create(struct candidate *base);
struct proposal *proposal_retain(struct proposal *proposal);
void proposal_release(struct proposal *proposal); // accepts NULL

// What to test next.
struct choice {
    edit_set batch;      // the edits in question; empty when there are none
    edit_set assumed;    // proven edits that go along, while another test is merging them
    bool leaves_proven;  // out, to be merged later
    bool is_hedge;       // see struct job
    bool is_pair;        // see pairs.h
    double yield;        // as batch_choose() gives it; infinite for a merge
    double chance, gain; // of the whole batch
};

// What a choice is made with.
struct chooser {
    struct proposer *proposer;
    struct beliefs *beliefs;
    const struct goal *goal;
    struct tester *clock;
    double success_cost;
};

// Proposes at least up to `least_stage`.
struct choice proposal_choose(struct proposal *proposal, const struct chooser *chooser, int least_stage);
void choice_release(struct choice *choice);
