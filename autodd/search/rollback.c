#include "autodd/search/rollback.h"

#include <math.h>

#include "autodd/search/ledger.h"
#include "common/base/process.h"

// The steps that lie between the confirmed candidate and the rejected one are [low, high).
struct span {
    size_t low, high;
};

static struct span steps_in_doubt(const struct search *search, const struct candidate *rejected) {
    const struct history *history = &search->history;
    struct span span = {0};
    for (; span.high < history->steps.len &&
           cost_less(rejected->cost, history->steps.items[span.high].candidate->cost);
         span.high++)
        if (!cost_less(history->steps.items[span.high].candidate->cost, search_confirmed(search)->cost))
            span.low = span.high + 1;
    return span;
}

// The search for the last step that holds.
struct bisection {
    struct span span;
    size_t end;                  // of the span at first
    struct job *jobs[MAX_STEPS]; // by step, while they run
    bool gallops;
    struct version sound;
    job_vec lost;
};

// Shortcuts mostly go astray once little is left, so the steps lie on a scale that is finer towards the end.
// Where a step that holds takes far longer to test, it is finer still.
static double distance(const struct bisection *bisection, size_t gap) {
    double steps = (double)(bisection->end - gap) + 0.5;
    return bisection->gallops ? -1 / steps : log(steps);
}

// The step that best splits a stretch which no job is in yet; or MAX_STEPS.
static size_t next_step(const struct bisection *bisection) {
    size_t best = MAX_STEPS;
    double most = 0;
    for (size_t low = bisection->span.low, high; low < bisection->span.high; low = high + 1) {
        for (high = low; high < bisection->span.high && !bisection->jobs[high];)
            high++;
        for (size_t step = low; step < high; step++) {
            double lesser_part = fmin(distance(bisection, low) - distance(bisection, step + 1),
                                      distance(bisection, step) - distance(bisection, high));
            best = lesser_part > most ? step : best;
            most = fmax(most, lesser_part);
        }
    }
    return best;
}

static void start_steps(struct search *search, struct bisection *bisection, bool mended) {
    struct pool *pool = &search->pool;
    for (size_t step;
         (int)pool->jobs.len < pool->tester->lanes && (step = next_step(bisection)) < MAX_STEPS;) {
        struct version version = search->history.steps.items[step];
        struct job *job = bisection->jobs[step] =
            ledger_new_job(search, JOB_PROBE, candidate_retain(version.candidate));
        job->level = mended ? version.level : 0;
        pool_start(pool, job);
    }
}

static void narrow(struct search *search, struct bisection *bisection, struct job *job) {
    struct span *span = &bisection->span;
    size_t step = 0;
    while (bisection->jobs[step] != job)
        step++;
    bisection->jobs[step] = NULL;
    if (step < span->low || step >= span->high)
        return;
    if (job_kept(job)) {
        span->low = step + 1;
        bisection->sound = search->history.steps.items[step];
        if (job->real) {
            ledger_note_real_success(search, job, bisection->sound.level);
            pace_note_confirm(&search->pace, search->pool.tester, job);
        }
    } else {
        span->high = step;
        vec_push(&bisection->lost, job_retain(job));
    }
    for (size_t other = 0; other < MAX_STEPS; other++)
        if (bisection->jobs[other] && (other < span->low || other >= span->high))
            pool_cancel(&search->pool, bisection->jobs[other]);
}

// A search that is out of time still has what it kept for its last confirmation.
static bool may_test(const struct search *search) {
    return search_is_going(search) || (search->status.state == SEARCH_OUT_OF_TIME && !process_interrupted());
}

// Leaves as sound the last step that holds, or else the confirmed candidate.
static struct bisection bisect(struct search *search, struct span span, bool mended) {
    struct bisection bisection = {span, span.high, .gallops = search->pool.tester->success_cost > 1,
                                  .sound = search->history.confirmed};
    while (bisection.span.low < bisection.span.high && may_test(search)) {
        start_steps(search, &bisection, mended);
        struct job *job = ledger_wait(search, false);
        if (job)
            narrow(search, &bisection, job);
        job_release(job);
    }
    ledger_drain(search);
    return bisection;
}

// A disagreement may be no fault of the shortcut's.
static bool is_flaky(struct search *search, const struct job *rejection) {
    struct tester *tester = search->pool.tester;
    double rate = search_is_going(search) && !rejection->outcome.objected
                      ? tester->find_flakiness(tester, search_confirmed(search))
                      : 1;
    if (rate >= 1)
        return false;
    status_note(&search->status,
                "note: the failure is flaky (%.0f%% of runs), so tests are repeated from now on", 100 * rate);
    ladder_give_up(&search->ladder);
    history_set_level(&search->history, search_confirmed(search), 0);
    return true;
}

// Mended shortcuts can say themselves where they went wrong.
static void salvage(struct search *search, const struct job *rejection) {
    struct tester *tester = search->pool.tester;
    bool mended = search_is_going(search) && !search->history.cautious &&
                  tester->mend_shortcuts(tester, search_confirmed(search));
    struct bisection bisection = bisect(search, steps_in_doubt(search, rejection->candidate), mended);
    struct version sound = bisection.sound;
    const struct strbuf *why = &rejection->outcome.first_error;
    status_note(&search->status,
                "note: a shortcut disagreed with the real command at %zu tokens (%.200s). Back at %zu, where "
                "they agree, the later edits are tried again; %s decides every success from now on",
                rejection->candidate->tokens, why->len ? why->data : "the failure is gone",
                sound.candidate->tokens, mended ? "the check that objected" : "the real command");
    history_roll_back(&search->history, sound, !mended);
    if (rejection->candidate->hash != sound.candidate->hash)
        history_note_verdict(&search->history, rejection);
    while (bisection.lost.len) {
        struct job *job = vec_pop(&bisection.lost);
        if (job->outcome.verdict == VERDICT_LOST)
            history_note_verdict(&search->history, job);
        job_release(job);
    }
    vec_release(&bisection.lost);
}

void rollback(struct search *search, const struct job *rejection) {
    ledger_drain_all(search); // measuring needs every worker
    status_set_activity(&search->status, "rolling back");
    if (is_flaky(search, rejection))
        history_roll_back(&search->history, search->history.confirmed, true);
    else
        salvage(search, rejection);
    // The culprit is among the edits that seemed proven.
    beliefs_doubt_proofs(&search->beliefs);
    agenda_drop(&search->agenda);
    pace_hasten_confirm(&search->pace);
}
