// The jobs that are with the tester, and what they have cost.
#pragma once

#include "autodd/search/job.h"

struct search_totals {
    size_t tests, real_tests, cache_hits;
    double seconds[JOB_STUDY + 1]; // of the workers, by kind of job
};

typedef VEC(struct job *) job_vec;

struct pool {
    struct tester *tester;
    job_vec jobs;      // running, or done and not yet taken
    size_t generation; // rises when the results of the jobs cease to count
    uint32_t started;
    int halved; // how many jobs hold a second worker
    struct search_totals totals;

    // Tests that were started before anything asked for them, and count only once something does.
    job_vec rehearsals;
    uint64_t rehearsed;      // the hash of the text that they are for
    size_t rehearsed_tokens; // and its size
    size_t rehearsed_flags;  // how many of those for it had flags of their own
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

int pool_count_rehearsing(const struct pool *pool);

static inline bool pool_has_room(const struct pool *pool) {
    return (int)pool->jobs.len + pool_count_rehearsing(pool) + pool->halved < pool->tester->workers;
}

// With a worker for each level and more, there is no need to guess what to try first.
static inline bool pool_is_wide(const struct pool *pool) {
    return pool->tester->lanes > MAX_LEVELS;
}

bool pool_holds(const struct pool *pool, enum job_kind kind);
bool pool_is_queued(const struct pool *pool, const struct job *job);
bool pool_has_finished(struct pool *pool);

// Takes the job over. If its test was rehearsed, it goes on from there, and needs no room.
void pool_start(struct pool *pool, struct job *job);
bool pool_can_start(const struct pool *pool, const struct job *job);
// Gives up the rehearsals so far. `text` is NULL if none follow.
void pool_begin_rehearsals(struct pool *pool, const struct candidate *text);
// Gives them up, and waits until their workers are free.
void pool_end_rehearsals(struct pool *pool);
// Takes the job over.
void pool_rehearse(struct pool *pool, struct job *job);
// Whether one has ended, and kept the failure.
bool pool_has_rehearsed_confirmation(const struct pool *pool, struct candidate *candidate);
// A test that was rehearsed goes on, since its verdict may yet be wanted.
void pool_cancel(struct pool *pool, struct job *job);
void pool_cancel_studies(struct pool *pool, double started_before);
// Cancels all but studies, and starts a new generation.
void pool_abandon(struct pool *pool);
// Hands back a finished job, or NULL after a moment without one.
struct job *pool_wait(struct pool *pool, bool probes_only);

// Those of earlier runs, and those made without the tester.
void pool_count_other_tests(struct pool *pool, size_t tests);
void pool_count_cache_hit(struct pool *pool);
