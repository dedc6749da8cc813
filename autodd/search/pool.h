// The jobs that are with the tester, and what they have cost.
#pragma once

#include "autodd/search/job.h"

struct search_totals {
    size_t tests, real_tests, cache_hits;
    double seconds[JOB_STUDY + 1]; // of the workers, by kind of job
};

struct pool {
    struct tester *tester;
    VEC(struct job *) jobs; // running, or done and not yet taken
    size_t generation;      // rises when the results of the jobs cease to count
    uint32_t started;
    struct search_totals totals;
};

// The jobs must stay the same during the loop.
#define FOR_JOBS(name, pool)                                                                                 \
    for (struct job * (name), **at_ = (pool)->jobs.items, **end_ = at_ ? at_ + (pool)->jobs.len : NULL;      \
         at_ != end_ && ((name) = *at_); at_++)

void pool_init(struct pool *pool, struct tester *tester);
void pool_release(struct pool *pool); // when it is empty

static inline double pool_now(const struct pool *pool) {
    return pool->tester->now(pool->tester);
}

static inline bool pool_has_room(const struct pool *pool) {
    return pool->jobs.len < (size_t)pool->tester->workers;
}

bool pool_holds(const struct pool *pool, enum job_kind kind);
bool pool_is_queued(const struct pool *pool, const struct job *job);
bool pool_has_finished(struct pool *pool);

// Takes the job over.
void pool_start(struct pool *pool, struct job *job);
void pool_cancel(struct pool *pool, struct job *job);
// Cancels all but studies, and starts a new generation.
void pool_abandon(struct pool *pool);
// Hands back a finished job, or NULL after a moment without one.
struct job *pool_wait(struct pool *pool, bool probes_only);

// Those of earlier runs, and those made without the tester.
void pool_count_other_tests(struct pool *pool, size_t tests);
void pool_count_cache_hit(struct pool *pool);
