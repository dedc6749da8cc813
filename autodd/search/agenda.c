#include "autodd/search/agenda.h"

void agenda_init(struct agenda *agenda, const struct candidate *input, const struct language_setup *setup,
                 bool tokens_only) {
    *agenda = (struct agenda){.goal.tokens_only = tokens_only, .proposer = proposer_create(input, setup)};
}

void agenda_release(struct agenda *agenda) {
    agenda_drop(agenda);
    proposer_free(agenda->proposer);
}

void agenda_set_goal(struct agenda *agenda, struct goal goal) {
    goal.tokens_only = agenda->goal.tokens_only;
    agenda->goal = goal;
    agenda_drop(agenda);
}

void agenda_drop(struct agenda *agenda) {
    proposal_release(agenda->proposal);
    proposal_release(agenda->ahead);
    agenda->proposal = agenda->ahead = NULL;
}

struct proposal *agenda_open(struct agenda *agenda, struct candidate *current) {
    if (!agenda->proposal)
        agenda->proposal = proposal_create(current);
    return agenda->proposal;
}

struct proposal *agenda_look_ahead(struct agenda *agenda, const edit_set *merge) {
    struct candidate *merged = candidate_apply(agenda->proposal->base, merge->items, merge->len, NULL);
    if (!agenda->ahead || agenda->ahead->base->hash != merged->hash) {
        proposal_release(agenda->ahead);
        agenda->ahead = proposal_create(merged);
        agenda->ahead->ahead = true;
    }
    candidate_release(merged);
    return agenda->ahead;
}

// A pair may hold an edit that grows its base, which no merge is offered.
static int latest_stage(const edit_set *edits, int at_least) {
    for (size_t i = 0; i < edits->len; i++) {
        int stage = (int)edits->items[i]->pass->stage;
        at_least = stage > at_least && stage != STAGE_GROW ? stage : at_least;
    }
    return at_least;
}

void agenda_follow(struct agenda *agenda, const struct job *job, bool serves_on) {
    agenda->last_stage = latest_stage(&job->batch, 0);
    agenda->openings += job_opens(job) && job->openings == agenda->openings;
    agenda_drop(agenda);
    if (serves_on) {
        agenda->proposal = proposal_retain(job->proposal);
        agenda->proposal->current = job->candidate->hash;
    }
}

void agenda_expect_merge(struct agenda *agenda, const edit_set *edits) {
    agenda->merge_stage = latest_stage(edits, agenda->merge_stage > agenda->last_stage ? agenda->merge_stage
                                                                                       : agenda->last_stage);
}

void agenda_expect_no_merge(struct agenda *agenda) {
    agenda->merge_stage = 0;
}
