// What is on offer: the goal, the edits for the current candidate, and those for the merge under way.
#pragma once

#include "autodd/search/job.h"

struct agenda {
    struct goal goal;
    struct proposer *proposer;
    struct proposal *proposal; // NULL when it has to be made afresh
    struct proposal *ahead;    // for what the merge under way will give
    int last_stage;            // of the edits that made the current candidate
    int merge_stage;           // the latest stage with a proven edit that may need merging
    size_t openings;           // how often the current candidate has grown by laying code bare
};

void agenda_init(struct agenda *agenda, const struct candidate *input, const struct language_setup *setup,
                 bool tokens_only);
void agenda_release(struct agenda *agenda);

// Keeps goal.tokens_only as it was.
void agenda_set_goal(struct agenda *agenda, struct goal goal);
// Makes the search propose afresh.
void agenda_drop(struct agenda *agenda);
// The proposal, which is made for `current` if there is none.
struct proposal *agenda_open(struct agenda *agenda, struct candidate *current);
// The proposal for what merging these edits of the proposal will give.
struct proposal *agenda_look_ahead(struct agenda *agenda, const edit_set *merge);

// A job's success has made its candidate current. If its proposal `serves_on`, that stays.
void agenda_follow(struct agenda *agenda, const struct job *job, bool serves_on);
// These edits, or those that made the current candidate, will have to be merged.
void agenda_expect_merge(struct agenda *agenda, const edit_set *edits);
void agenda_expect_no_merge(struct agenda *agenda);
