#include "autodd/search/rollback.h"

#include "autodd/search/absorb.h"
#include "autodd/search/ledger.h"

// Bisects the steps between the confirmed candidate and the rejected one.
static void salvage(struct search *search, const struct candidate *rejected) {
    size_t low = 0, high = 0;
    for (; high < search->history.steps.len &&
           cost_less(rejected->cost, search->history.steps.items[high].candidate->cost);
         high++)
        if (!cost_less(search->history.steps.items[high].candidate->cost, search_confirmed(search)->cost))
            low = high + 1;

    while (low < high && search_is_going(search)) {
        size_t middle = (low + high) / 2;
        struct version step = search->history.steps.items[middle];
        struct job *job = ledger_new_job(search, JOB_TEST, candidate_retain(step.candidate));
        job->level = 0;
        absorb_until_finished(search, job);
        if (job_kept(job)) {
            ledger_note_real_success(search, job, step.level);
            low = middle + 1;
        } else {
            high = middle;
        }
        job_release(job);
    }
}

// Returns whether the real command is to decide every success from now on.
static bool find_cause(struct search *search, const struct job *rejection) {
    struct tester *tester = search->pool.tester;
    // A disagreement may be no fault of the shortcut's.
    double rate = search_is_going(search) && !rejection->outcome.objected
                      ? tester->find_flakiness(tester, search_confirmed(search))
                      : 1;
    if (rate < 1) {
        status_note(&search->status,
                    "note: the failure is flaky (%.0f%% of runs), so tests are repeated from now on",
                    100 * rate);
        ladder_give_up(&search->ladder);
        history_set_level(&search->history, search_confirmed(search), 0);
        return true;
    }
    salvage(search, rejection->candidate);
    bool mended = !search->history.cautious && tester->mend_shortcuts(tester);
    const struct strbuf *why = &rejection->outcome.first_error;
    status_note(&search->status,
                "note: a shortcut disagreed with the real command at %zu tokens (%.200s). Back at %zu, where "
                "they agree, the later edits are tried again; %s decides every success from now on",
                rejection->candidate->tokens, why->len ? why->data : "the failure is gone",
                search_confirmed(search)->tokens, mended ? "the check that objected" : "the real command");
    return !mended;
}

void rollback(struct search *search, const struct job *rejection) {
    ledger_drain_all(search); // measuring needs every worker
    status_set_activity(&search->status, "rolling back");
    history_roll_back(&search->history, find_cause(search, rejection));
    // The culprit is among the edits that seemed proven.
    beliefs_doubt_proofs(&search->beliefs);
    agenda_drop(&search->agenda);
}
