#include "autodd/search/ledger.h"

#include <math.h>

// A merge gives way to a newer one during this much of a test's time.
#define YOUNG_SHARE 0.3

void ledger_set_current(struct search *search, struct candidate *candidate, int level) {
    history_move(&search->history, candidate, level);
    agenda_drop(&search->agenda);
}

void ledger_note_real_success(struct search *search, const struct job *job, int level) {
    struct error error;
    history_confirm(&search->history, job, level);
    if (search->status.state != SEARCH_BROKEN && !search->plan.save(search->plan.context, &error))
        status_break(&search->status, &error);
}

struct job *ledger_new_job(const struct search *search, enum job_kind kind, struct candidate *candidate) {
    struct job *job = job_create(kind, candidate, search->history.current.level);
    job->own_flags = search->agenda.goal.own_flags;
    job->cautious = search->history.cautious;
    job->preamble = kind == JOB_CONFIRM ? search->history.preamble : NULL;
    job->generation = search->pool.generation;
    return job;
}

bool ledger_affords_spare_tests(const struct search *search) {
    return pool_is_wide(&search->pool) && !search->plan.setup->runs;
}

// Successes come in bursts, and each would start a merge with one edit more than the last. From many workers
// they come without end, so there the first merge of each while goes on.
static void cancel_young_merges(struct search *search) {
    double youth = YOUNG_SHARE * search->pace.kept_seconds, spared = -INFINITY;
    FOR_JOBS (job, &search->pool) {
        if (!job->merging || job->cancelled)
            continue;
        bool is_first = ledger_affords_spare_tests(search) && !job->is_hedge && job->started > spared + youth;
        if (is_first)
            spared = job->started;
        else if (job->started > pool_now(&search->pool) - youth)
            pool_cancel(&search->pool, job);
    }
}

// The search may end without a pair's verdict, so no other test waits for it.
void ledger_start_test(struct search *search, struct job *job) {
    if (!job->is_pair) {
        beliefs_set_under_test(&search->beliefs, &job->batch, true);
        if (waiting_take_twin(&search->waiting, &search->pool, job))
            return;
    }
    if (job->merging && !job->proposal->ahead && !job->is_hedge)
        cancel_young_merges(search);
    pool_start(&search->pool, job);
}

struct job *ledger_wait(struct search *search, bool probes_only) {
    struct job *job = pool_wait(&search->pool, probes_only);
    if (job && !job->is_pair) {
        beliefs_set_under_test(&search->beliefs, &job->batch, false);
        waiting_free_twins(&search->waiting, &search->beliefs, job);
    }
    if (job && job->outcome.broken)
        status_break(&search->status, &job->outcome.error);
    status_update(&search->status, pool_now(&search->pool), search_current(search)->tokens,
                  search->pool.totals.tests);
    return job;
}

void ledger_drain(struct search *search) {
    struct pool *pool = &search->pool;
    pool_abandon(pool);
    while (pool_holds(pool, JOB_TEST) || pool_holds(pool, JOB_PROBE) || pool_holds(pool, JOB_CONFIRM))
        job_release(ledger_wait(search, false));
    waiting_clear(&search->waiting, &search->beliefs);
}

void ledger_wind_down(struct search *search) {
    FOR_JOBS (job, &search->pool)
        if (job->kind <= JOB_PROBE)
            pool_cancel(&search->pool, job);
}

void ledger_drain_all(struct search *search) {
    pool_end_rehearsals(&search->pool);
    pool_cancel_studies(&search->pool, INFINITY);
    ledger_drain(search);
    while (search->pool.jobs.len)
        job_release(ledger_wait(search, false));
}
