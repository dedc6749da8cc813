#include "autodd/search/rollback.h"

#include "autodd/search/ledger.h"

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

// Tests as many of the steps as there are workers, evenly spaced, and narrows the span to the gap after the
// last that holds. That one becomes `sound`.
static void narrow(struct search *search, struct span *span, bool mended, struct version *sound) {
    size_t width = span->high - span->low, lanes = (size_t)search->pool.tester->lanes,
           count = width < lanes ? width : lanes, places[MAX_STEPS];
    struct job *jobs[MAX_STEPS];
    for (size_t i = 0; i < count; i++) {
        places[i] = span->low + (i + 1) * (width + 1) / (count + 1) - 1;
        struct version step = search->history.steps.items[places[i]];
        jobs[i] = ledger_new_job(search, JOB_PROBE, candidate_retain(step.candidate));
        jobs[i]->level = mended ? step.level : 0;
        pool_start(&search->pool, job_retain(jobs[i]));
    }
    while (pool_holds(&search->pool, JOB_PROBE)) {
        job_release(ledger_wait(search, false));
        if (!search_is_going(search))
            ledger_drain(search);
    }
    size_t holding = count;
    while (holding && !job_kept(jobs[holding - 1]))
        holding--;
    if (holding < count)
        span->high = places[holding];
    if (holding) {
        span->low = places[holding - 1] + 1;
        *sound = search->history.steps.items[places[holding - 1]];
        if (jobs[holding - 1]->real)
            ledger_note_real_success(search, jobs[holding - 1], sound->level);
    }
    for (size_t i = 0; i < count; i++)
        job_release(jobs[i]);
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
    bool mended = !search->history.cautious && tester->mend_shortcuts(tester);
    struct version sound = search->history.confirmed;
    for (struct span span = steps_in_doubt(search, rejection->candidate);
         span.low < span.high && search_is_going(search);)
        narrow(search, &span, mended, &sound);
    const struct strbuf *why = &rejection->outcome.first_error;
    status_note(&search->status,
                "note: a shortcut disagreed with the real command at %zu tokens (%.200s). Back at %zu, where "
                "they agree, the later edits are tried again; %s decides every success from now on",
                rejection->candidate->tokens, why->len ? why->data : "the failure is gone",
                sound.candidate->tokens, mended ? "the check that objected" : "the real command");
    history_roll_back(&search->history, sound, !mended);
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
}
