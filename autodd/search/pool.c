#include "autodd/search/pool.h"

#include <math.h>
#include <string.h>

#include "autodd/model/preamble.h"

#define MOMENT 0.05

enum { NO_TICKET = -1 };

void pool_init(struct pool *pool, struct tester *tester) {
    // The run that showed the input's failure counts.
    *pool = (struct pool){.tester = tester, .totals = {.tests = 1, .real_tests = 1}};
}

void pool_release(struct pool *pool) {
    vec_release(&pool->jobs);
    vec_release(&pool->rehearsals);
}

bool pool_holds(const struct pool *pool, enum job_kind kind) {
    FOR_JOBS (job, pool)
        if (job->kind == kind)
            return true;
    return false;
}

bool pool_is_queued(const struct pool *pool, const struct job *job) {
    return !job->done && job->ticket != NO_TICKET && pool->tester->is_queued(pool->tester, job->ticket);
}

static void submit(struct pool *pool, struct job *job, const struct candidate *candidate, int level) {
    struct test test = {candidate, job->own_flags ? &job->candidate->args : NULL, level, .rank = job->rank};
    job->runs++;
    job->real = level == 0;
    job->ticket = pool->tester->submit(pool->tester, &test);
}

static void submit_halves(struct pool *pool, struct job *job) {
    struct tester *tester = pool->tester;
    job->runs++;
    job->real = true;
    job->ticket = tester->submit(tester, &(struct test){job->shown, .part = ONLY_FAILURE});
    job->halves = (struct halves){
        2, true, .checks_ticket = tester->submit(tester, &(struct test){job->shown, .part = ONLY_CHECKS})};
    pool->halved++;
}

static void launch(struct pool *pool, struct job *job) {
    job->started = pool_now(pool);
    // Edits of the smallest candidate first, in the order that they were chosen.
    if (job->proposal)
        job->rank = (uint64_t)job->proposal->base->tokens << 32 | pool->started++;
    if (job->kind == JOB_STUDY) {
        job->ticket = pool->tester->submit_chore(pool->tester, study_make, &job->study);
    } else if (job->kind == JOB_CONFIRM) {
        job->shown = candidate_with_preamble(job->candidate, job->preamble);
        if (pool->tester->has_checks && pool_is_wide(pool) && pool_has_room(pool))
            submit_halves(pool, job);
        else
            submit(pool, job, job->shown, 0);
    } else {
        submit(pool, job, job->candidate, job->level);
    }
}

static struct job *take_out(job_vec *jobs, struct job **place) {
    struct job *job = *place;
    memmove(place, place + 1, (size_t)(&vec_last(jobs) - place) * sizeof(struct job *));
    jobs->len--;
    return job;
}

static void count_job(struct pool *pool, const struct job *job) {
    pool->totals.tests += (size_t)job->runs;
    pool->totals.real_tests += job->real;
    pool->totals.seconds[job->kind] += job->outcome.seconds;
}

static struct job **find_rehearsal(const struct pool *pool, const struct job *job) {
    for (size_t i = 0; i < pool->rehearsals.len; i++) {
        const struct job *other = pool->rehearsals.items[i];
        if (!other->cancelled && other->kind == job->kind && other->own_flags == job->own_flags &&
            other->candidate->hash == job->candidate->hash)
            return &pool->rehearsals.items[i];
    }
    return NULL;
}

static void take_over(struct job *job, struct job *rehearsal) {
    job->rehearsal = rehearsal; // the tester may be reading its candidate
    job->started = rehearsal->started;
    job->ticket = rehearsal->ticket;
    job->runs = rehearsal->runs;
    job->real = rehearsal->real;
    job->done = rehearsal->done;
    job->preamble = rehearsal->preamble;
    job->outcome = rehearsal->outcome;
    job->halves = rehearsal->halves;
    rehearsal->outcome = rehearsal->halves.earlier = (struct outcome){0};
}

bool pool_can_start(const struct pool *pool, const struct job *job) {
    return pool_has_room(pool) || find_rehearsal(pool, job);
}

void pool_start(struct pool *pool, struct job *job) {
    struct job **rehearsal = find_rehearsal(pool, job);
    vec_push(&pool->jobs, job);
    if (rehearsal)
        take_over(job, take_out(&pool->rehearsals, rehearsal));
    else
        launch(pool, job);
}

int pool_count_rehearsing(const struct pool *pool) {
    int count = 0;
    for (size_t i = 0; i < pool->rehearsals.len; i++)
        count += !pool->rehearsals.items[i]->done;
    return count;
}

static void cancel_tickets(struct pool *pool, const struct job *job) {
    if (!job->done && job->ticket != NO_TICKET)
        pool->tester->cancel(pool->tester, job->ticket);
    if (job->halves.checks_are_out)
        pool->tester->cancel(pool->tester, job->halves.checks_ticket);
}

static void cut_short(struct pool *pool, struct job *job) {
    job->cancelled = true;
    job->study.is_cancelled = true;
    cancel_tickets(pool, job);
}

static void drop_spent_rehearsals(struct pool *pool) {
    for (size_t i = pool->rehearsals.len; i-- > 0;) {
        struct job *job = pool->rehearsals.items[i];
        if (job->done && job->cancelled) {
            count_job(pool, take_out(&pool->rehearsals, &pool->rehearsals.items[i]));
            job_release(job);
        }
    }
}

void pool_begin_rehearsals(struct pool *pool, const struct candidate *text) {
    for (size_t i = 0; i < pool->rehearsals.len; i++)
        cut_short(pool, pool->rehearsals.items[i]);
    drop_spent_rehearsals(pool);
    pool->rehearsed = text ? text->hash : 0;
    pool->rehearsed_tokens = text ? text->tokens : 0;
    pool->rehearsed_flags = 0;
}

void pool_rehearse(struct pool *pool, struct job *job) {
    pool->rehearsed_flags += job->own_flags;
    vec_push(&pool->rehearsals, job);
    launch(pool, job);
}

bool pool_has_rehearsed_confirmation(const struct pool *pool, struct candidate *candidate) {
    struct job **rehearsal = find_rehearsal(pool, &(struct job){.kind = JOB_CONFIRM, .candidate = candidate});
    return rehearsal && (*rehearsal)->done && job_kept(*rehearsal);
}

void pool_cancel(struct pool *pool, struct job *job) {
    if (!job->rehearsal)
        cut_short(pool, job);
}

void pool_cancel_studies(struct pool *pool, double started_before) {
    FOR_JOBS (job, pool)
        if (job->kind == JOB_STUDY && job->started < started_before)
            cut_short(pool, job);
}

void pool_abandon(struct pool *pool) {
    pool->generation++;
    FOR_JOBS (job, pool)
        if (job->kind != JOB_STUDY)
            cut_short(pool, job);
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

// The half that has lost the failure speaks for both, and otherwise the real command does.
static void take_half(struct pool *pool, struct job *job, bool is_of_checks, struct outcome outcome) {
    struct halves *halves = &job->halves;
    if (is_of_checks)
        halves->checks_are_out = false;
    else
        job->ticket = NO_TICKET;
    if (--halves->out) {
        pool->halved--;
        halves->earlier = outcome;
        if (outcome.verdict != VERDICT_KEPT)
            cancel_tickets(pool, job);
        return;
    }
    struct outcome earlier = halves->earlier;
    bool earlier_speaks =
        earlier.verdict != VERDICT_KEPT || (is_of_checks && outcome.verdict == VERDICT_KEPT);
    struct outcome whole = earlier_speaks ? earlier : outcome;
    whole.seconds = fmax(earlier.seconds, outcome.seconds);
    outcome_release(earlier_speaks ? &outcome : &earlier);
    halves->earlier = (struct outcome){0};
    take_outcome(pool, job, whole);
}

static struct job *find_ticket(const job_vec *jobs, int ticket) {
    for (size_t i = 0; i < jobs->len; i++) {
        struct job *job = jobs->items[i];
        if ((!job->done && job->ticket == ticket) ||
            (job->halves.checks_are_out && job->halves.checks_ticket == ticket))
            return job;
    }
    return NULL;
}

// Takes in all that the tester has finished, after waiting up to `seconds` for the first.
static void collect(struct pool *pool, double seconds) {
    struct outcome outcome;
    for (int ticket; (ticket = pool->tester->wait(pool->tester, seconds, &outcome)) >= 0; seconds = 0) {
        struct job *job = find_ticket(&pool->jobs, ticket);
        job = job ? job : find_ticket(&pool->rehearsals, ticket);
        if (job->halves.out)
            take_half(pool, job, ticket != job->ticket, outcome);
        else
            take_outcome(pool, job, outcome);
    }
    drop_spent_rehearsals(pool);
}

void pool_end_rehearsals(struct pool *pool) {
    pool_begin_rehearsals(pool, NULL);
    while (pool->rehearsals.len)
        collect(pool, MOMENT);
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
    struct job *job = take_out(&pool->jobs, place);
    count_job(pool, job);
    job->absorbed = true;
    return job;
}

void pool_count_other_tests(struct pool *pool, size_t tests) {
    pool->totals.tests += tests;
}

void pool_count_cache_hit(struct pool *pool) {
    pool->totals.cache_hits++;
}
