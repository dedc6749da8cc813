#include "autodd/search/levels.h"

#include "autodd/search/dispatch.h"
#include "autodd/search/ledger.h"
#include "autodd/search/trace.h"

// At a level that takes less of a real test's time than this, the head start's tests are better begun again.
#define FAR_CHEAPER 0.3

// With a worker for each level and more, there is no need to guess which to try first.
static bool has_workers_to_spare(const struct search *search) {
    return oracle_lanes(search->oracle) > MAX_LEVELS;
}

static struct job *new_probe(const struct search *search, struct candidate *candidate, int level) {
    struct job *job = ledger_new_job(search, JOB_PROBE, candidate_retain(candidate));
    job->level = level;
    return job;
}

static bool is_probing(const struct search *search, int level) {
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *job = search->pool.running[i];
        if (job && job->kind == JOB_PROBE && job->level == level)
            return true;
    }
    return false;
}

bool levels_start_probe(struct search *search) {
    struct candidate *current = search->current.candidate;
    if (search->goal.full_headers || search->goal.own_flags || search->goal.excursion)
        return false;
    for (int level = search->current.level + 1;
         level <= search->lightest && !blocker_holds(&search->blockers[level], current); level++) {
        if (!is_probing(search, level)) {
            pool_start(&search->pool, new_probe(search, current, level));
            return true;
        }
        if (!has_workers_to_spare(search))
            break;
    }
    return false;
}

static struct job *if_kept(struct search *search, struct job *job) {
    trace_level(search, job);
    if (job->verdict == VERDICT_KEPT)
        return job;
    if (job->verdict == VERDICT_LOST && job->kind == JOB_PROBE)
        blocker_learn(&search->blockers[job->level], job->candidate, &job->output);
    ledger_free_job(job);
    return NULL;
}

static struct job *finish(struct search *search, struct job *job) {
    if (search->state != SEARCH_GOING) {
        ledger_free_job(job);
        return NULL;
    }
    ledger_finish_job(search, job);
    return if_kept(search, job);
}

struct job *levels_try(struct search *search, struct candidate *candidate, int level) {
    struct job *job = ledger_new_job(search, JOB_TEST, candidate_retain(candidate));
    job->level = level;
    return finish(search, job);
}

static void cancel_tests(struct search *search) {
    for (int i = 0; i < search->oracle->worker_count; i++)
        if (search->pool.running[i] && search->pool.running[i]->kind == JOB_TEST)
            search->pool.running[i]->worker->cancelled = true;
}

// Returns the first shortcut to show the failure. The other workers start on edits meanwhile, whose verdicts
// count only if there is one.
static struct job *race_shortcuts(struct search *search, struct candidate *candidate) {
    ledger_drain(search);
    for (int level = search->lightest; level && pool_has_room(&search->pool); level--)
        pool_start(&search->pool, new_probe(search, candidate, level));
    if (search->lightest)
        dispatch_head_start(search, candidate);
    struct job *winner = NULL;
    search->pool.probes_only = true;
    while (!winner && search->state == SEARCH_GOING && ledger_is_running(search, JOB_PROBE)) {
        struct job *job = ledger_wait(search);
        winner = job ? if_kept(search, job) : NULL;
    }
    search->pool.probes_only = false;
    if (!winner)
        ledger_drain(search);
    else if (winner->level > 1 && winner->seconds < FAR_CHEAPER * search->oracle->first_seconds)
        cancel_tests(search);
    return winner;
}

// Few programs start out at the very cheapest level, so this begins with the one before it. A later probe
// tries the last.
static struct job *try_shortcuts_in_turn(struct search *search, struct candidate *candidate) {
    struct job *job = NULL;
    for (int level = search->lightest - (search->lightest > 1); level && !job; level--)
        job = finish(search, new_probe(search, candidate, level));
    return job;
}

struct job *levels_find(struct search *search, struct candidate *candidate, bool or_real) {
    for (int level = 0; level < MAX_LEVELS; level++)
        blocker_forget(&search->blockers[level]);
    struct job *job =
        (has_workers_to_spare(search) ? race_shortcuts : try_shortcuts_in_turn)(search, candidate);
    return job || !or_real ? job : levels_try(search, candidate, 0);
}
