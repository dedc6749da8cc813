#include "autodd/search/levels.h"

#include "autodd/search/absorb.h"
#include "autodd/search/dispatch.h"
#include "autodd/search/ledger.h"

// At a level that takes less of a real test's time than this, the head start's tests are better begun again.
#define FAR_CHEAPER 0.3

static struct job *new_probe(const struct search *search, struct candidate *candidate, int level) {
    struct job *job = ledger_new_job(search, JOB_PROBE, candidate_retain(candidate));
    job->level = level;
    return job;
}

static bool is_probing(const struct search *search, int level) {
    FOR_JOBS (job, &search->pool)
        if (job->kind == JOB_PROBE && job->level == level)
            return true;
    return false;
}

bool levels_start_probe(struct search *search) {
    struct candidate *current = search_current(search);
    if (search->agenda.goal.full_headers || search->agenda.goal.own_flags || search->agenda.goal.excursion)
        return false;
    for (int level = search->history.current.level + 1; ladder_is_open(&search->ladder, level, current);
         level++) {
        if (!is_probing(search, level)) {
            pool_start(&search->pool, new_probe(search, current, level));
            return true;
        }
        if (!pool_is_wide(&search->pool))
            break;
    }
    return false;
}

static struct job *if_kept(struct search *search, struct job *job) {
    status_trace(&search->status, pool_now(&search->pool), job);
    if (job_kept(job))
        return job;
    if (job->outcome.verdict == VERDICT_LOST && job->kind == JOB_PROBE)
        ladder_learn(&search->ladder, job);
    else if (job->outcome.verdict == VERDICT_LOST)
        history_note_verdict(&search->history, job);
    job_release(job);
    return NULL;
}

static struct job *finish(struct search *search, struct job *job) {
    if (!search_is_going(search)) {
        job_release(job);
        return NULL;
    }
    absorb_until_finished(search, job);
    return if_kept(search, job);
}

struct job *levels_try(struct search *search, struct candidate *candidate, int level) {
    struct job *job = ledger_new_job(search, JOB_TEST, candidate_retain(candidate));
    job->level = level;
    return finish(search, job);
}

static void cancel_tests(struct search *search) {
    FOR_JOBS (job, &search->pool)
        if (job->kind == JOB_TEST)
            pool_cancel(&search->pool, job);
}

// Returns the first shortcut to show the failure. The other workers start on edits meanwhile, whose verdicts
// count only if there is one.
static struct job *race_shortcuts(struct search *search, struct candidate *candidate) {
    ledger_drain(search);
    for (int level = search->ladder.lightest; level && pool_has_room(&search->pool); level--)
        pool_start(&search->pool, new_probe(search, candidate, level));
    if (search->ladder.lightest)
        dispatch_head_start(search, candidate);
    struct job *winner = NULL;

    while (!winner && search_is_going(search) && pool_holds(&search->pool, JOB_PROBE)) {
        struct job *job = ledger_wait(search, true);
        winner = job ? if_kept(search, job) : NULL;
    }

    if (!winner)
        ledger_drain(search);
    else if (winner->level > 1 && winner->outcome.seconds < FAR_CHEAPER * search->pool.tester->first_seconds)
        cancel_tests(search);
    return winner;
}

// Few programs start out at the very cheapest level, so this begins with the one before it. A later probe
// tries the last.
static struct job *try_shortcuts_in_turn(struct search *search, struct candidate *candidate) {
    struct job *job = NULL;
    for (int level = search->ladder.lightest - (search->ladder.lightest > 1); level && !job; level--)
        job = finish(search, new_probe(search, candidate, level));
    return job;
}

struct job *levels_find(struct search *search, struct candidate *candidate, bool or_real) {
    ladder_forget(&search->ladder);
    struct job *job =
        (pool_is_wide(&search->pool) ? race_shortcuts : try_shortcuts_in_turn)(search, candidate);
    return job || !or_real ? job : levels_try(search, candidate, 0);
}
