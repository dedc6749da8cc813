#include "autodd/search/pool.h"

#include <string.h>

#include "autodd/model/preamble.h"

#define MOMENT 0.05

void pool_init(struct pool *pool, struct tester *tester) {
    // The run that showed the input's failure counts.
    *pool = (struct pool){.tester = tester, .totals = {.tests = 1, .real_tests = 1}};
}

void pool_release(struct pool *pool) {
    vec_release(&pool->jobs);
}

bool pool_holds(const struct pool *pool, enum job_kind kind) {
    FOR_JOBS (job, pool)
        if (job->kind == kind)
            return true;
    return false;
}

bool pool_is_queued(const struct pool *pool, const struct job *job) {
    return !job->done && pool->tester->is_queued(pool->tester, job->ticket);
}

static void submit(struct pool *pool, struct job *job, const struct candidate *candidate, int level) {
    struct test test = {candidate, job->own_flags ? &job->candidate->args : NULL, level, .rank = job->rank};
    job->runs++;
    job->real = level == 0;
    job->ticket = pool->tester->submit(pool->tester, &test);
}

void pool_start(struct pool *pool, struct job *job) {
    job->started = pool_now(pool);

    // Edits of the smallest candidate first, in the order that they were chosen.
    if (job->proposal)
        job->rank = (uint64_t)job->proposal->base->tokens << 32 | pool->started++;
    vec_push(&pool->jobs, job);
    if (job->kind == JOB_STUDY) {
        job->ticket = pool->tester->submit_chore(pool->tester, study_make, &job->study);
    } else if (job->kind == JOB_CONFIRM) {
        job->shown = candidate_with_preamble(job->candidate, job->preamble);
        submit(pool, job, job->shown, 0);
    } else {
        submit(pool, job, job->candidate, job->level);
    }
}

void pool_cancel(struct pool *pool, struct job *job) {
    job->cancelled = true;
    if (!job->done)
        pool->tester->cancel(pool->tester, job->ticket);
}

void pool_abandon(struct pool *pool) {
    pool->generation++;
    FOR_JOBS (job, pool)
        if (job->kind != JOB_STUDY)
            pool_cancel(pool, job);
}

// Whether the verdict waits on a real test of the bare candidate.
static bool needs_second_test(const struct pool *pool, const struct job *job) {
    if (job->kind == JOB_CONFIRM)
        return job->runs == 1 && job->outcome.verdict == VERDICT_LOST && job->preamble &&
               pool->tester->reads_comments;
    return job->kind == JOB_TEST && job_kept(job) && job->cautious && !job->real;
}

static void take_outcome(struct pool *pool, struct job *job, struct outcome outcome) {
    outcome.seconds += job->outcome.seconds;
    outcome_release(&job->outcome);
    job->outcome = outcome;
    if (needs_second_test(pool, job)) {
        if (!job->cancelled) {
            submit(pool, job, job->candidate, 0);
            return;
        }
        job->outcome.verdict = VERDICT_CUT_SHORT;
    }
    if (job->runs > 1 && job_kept(job))
        job->preamble = NULL;
    job->done = true;
}

// Takes in all that the tester has finished, after waiting up to `seconds` for the first.
static void collect(struct pool *pool, double seconds) {
    struct outcome outcome;
    for (int ticket; (ticket = pool->tester->wait(pool->tester, seconds, &outcome)) >= 0; seconds = 0) {
        size_t i = 0;
        while (pool->jobs.items[i]->done || pool->jobs.items[i]->ticket != ticket)
            i++;
        take_outcome(pool, pool->jobs.items[i], outcome);
    }
}

// Successes first: they may make the others pointless.
static struct job **find_finished(struct pool *pool, bool probes_only) {
    struct job **chosen = NULL;
    for (size_t i = 0; i < pool->jobs.len; i++) {
        struct job *job = pool->jobs.items[i];
        if (job->done && (!probes_only || job->kind == JOB_PROBE) && (!chosen || job_kept(job)))
            chosen = &pool->jobs.items[i];
    }
    return chosen;
}

bool pool_has_finished(struct pool *pool) {
    collect(pool, 0);
    return find_finished(pool, false);
}

struct job *pool_wait(struct pool *pool, bool probes_only) {
    collect(pool, find_finished(pool, probes_only) ? 0 : MOMENT);
    struct job **place = find_finished(pool, probes_only);
    if (!place)
        return NULL;
    struct job *job = *place;
    memmove(place, place + 1, (size_t)(&vec_last(&pool->jobs) - place) * sizeof(struct job *));
    pool->jobs.len--;
    pool->totals.tests += (size_t)job->runs;
    pool->totals.real_tests += job->real;
    pool->totals.seconds[job->kind] += job->outcome.seconds;
    return job;
}

void pool_count_other_tests(struct pool *pool, size_t tests) {
    pool->totals.tests += tests;
}

void pool_count_cache_hit(struct pool *pool) {
    pool->totals.cache_hits++;
}
