#include "autodd/search/bets.h"

#include <math.h>

// Before its edits are proposed, what a test's candidate is taken to offer.
#define FIRST_PROMISE 0.1

// The share of `base` that a choice is expected to remove.
static double value_of(const struct choice *choice, const struct candidate *base) {
    double tokens = isfinite(choice->yield) ? choice->yield : choice->chance * choice->gain;
    return choice->batch.len ? tokens / (double)(base->tokens + 1) : 0;
}

bool bets_rests_on(const struct job *job, const struct job *ancestor) {
    while (job->parent && job->parent != ancestor)
        job = job->parent;
    return job->parent;
}

bool bets_are_open(const struct job *job) {
    while (job->parent && job->parent->absorbed && !job_kept(job->parent))
        job = job->parent;
    return job->parent && !job->parent->absorbed;
}

// That its candidate fails.
static double chance_of(const struct job *job) {
    double chance = 1;
    for (; job && !(job->done && job_kept(job)); job = job->parent)
        chance *= job->done ? 0 : job->chance;
    return chance;
}

static double hope_in(const struct job *job) {
    return chance_of(job) * (job->sequel ? job->promise : FIRST_PROMISE);
}

// A candidate that is no smaller than `base` lacks what has been found since, unless it lays code bare.
static bool leads_on(const struct job *job, const struct candidate *base) {
    return job->candidate->tokens < base->tokens || (job_opens(job) && job_root(job)->proposal->base == base);
}

static struct job *most_hopeful(const struct pool *pool, const struct candidate *base, bool may_propose) {
    struct job *best = NULL;
    FOR_JOBS (job, pool)
        if (job->proposal && job->chance && !job->cancelled && (job->sequel || may_propose) &&
            leads_on(job, base) && (!best || hope_in(job) > hope_in(best)))
            best = job;
    return best;
}

static double seconds_spent(const struct pool *pool) {
    double seconds = 0;
    FOR_JOBS (job, pool)
        seconds += job->sequel ? job->sequel->seconds : 0;
    return seconds;
}

static void assume_success(struct choice *choice, const struct job *parent) {
    choice->assumed.len = 0;
    for (size_t i = 0; i < parent->assumed.len; i++)
        vec_push(&choice->assumed, parent->assumed.items[i]);
    for (size_t i = 0; i < parent->batch.len; i++)
        vec_push(&choice->assumed, parent->batch.items[i]);
    choice->yield *= chance_of(parent);
}

// A sequel's promise seldom rises, so only the best needs looking at again.
struct job *bets_choose(const struct pool *pool, const struct chooser *chooser, const struct candidate *base,
                        double spare_seconds, struct choice *choice) {
    double value = value_of(choice, base);
    struct job *parent = NULL;
    for (struct job *job; (job = most_hopeful(pool, base, seconds_spent(pool) < spare_seconds)) &&
                          job != parent && hope_in(job) > value;) {
        if (!job->sequel) {
            job->sequel = proposal_create(job->candidate);
            job->sequel->ahead = job->sequel->bet = true;
        }
        struct choice further = proposal_choose(job->sequel, chooser, 0);
        job->promise = value_of(&further, job->candidate);
        if (hope_in(job) <= value) {
            choice_release(&further);
            continue;
        }
        choice_release(choice);
        *choice = further;
        value = hope_in(job);
        parent = job;
    }
    if (parent)
        assume_success(choice, parent);
    return parent;
}
