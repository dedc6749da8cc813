#include "autodd/search/rollback.h"

#include "autodd/search/ledger.h"
#include "autodd/testers/local/calibrate_rate.h"

enum { MAX_STEPS = 16, DOUBT_SAMPLES = 4, RATE_SAMPLES = 40 };

void rollback_note_step(struct search *search) {
    if (search->steps.len &&
        !cost_less(search->current.candidate->cost, vec_last(&search->steps).candidate->cost))
        rollback_forget_steps(search);    // bisecting needs them in order of size
    if (search->steps.len == MAX_STEPS) { // thin them out, to bound memory
        for (size_t i = 0; i < MAX_STEPS / 2; i++) {
            candidate_release(search->steps.items[2 * i].candidate);
            search->steps.items[i] = search->steps.items[2 * i + 1];
        }
        search->steps.len = MAX_STEPS / 2;
    }
    vec_push(&search->steps,
             (struct version){candidate_retain(search->current.candidate), search->current.level});
}

void rollback_forget_steps(struct search *search) {
    for (size_t i = 0; i < search->steps.len; i++)
        candidate_release(search->steps.items[i].candidate);
    vec_release(&search->steps);
}

// Bisects the steps between the confirmed candidate and the rejected one.
static void salvage(struct search *search, const struct candidate *rejected) {
    size_t low = 0, high = 0;
    for (; high < search->steps.len && cost_less(rejected->cost, search->steps.items[high].candidate->cost);
         high++)
        if (!cost_less(search->steps.items[high].candidate->cost, search->confirmed.candidate->cost))
            low = high + 1;

    while (low < high && search->state == SEARCH_GOING) {
        size_t middle = (low + high) / 2;
        struct version step = search->steps.items[middle];
        struct job *job = ledger_new_job(search, JOB_TEST, candidate_retain(step.candidate));
        job->level = 0;
        ledger_finish_job(search, job);
        if (job->verdict == VERDICT_KEPT) {
            job->level = step.level;
            ledger_note_real_success(search, job);
            low = middle + 1;
        } else {
            high = middle;
        }
        ledger_free_job(job);
    }
}

// A disagreement may be no fault of the shortcut's.
static bool turns_out_flaky(struct search *search) {
    struct oracle *oracle = search->oracle;
    struct test test = {.candidate = search->confirmed.candidate};
    if (oracle->rate < 1 || oracle->signature.kind >= SIGNATURE_HANG || search->state != SEARCH_GOING ||
        oracle_measure_rate(oracle, &test, DOUBT_SAMPLES) == DOUBT_SAMPLES || process_interrupted())
        return false;
    oracle_measure_rate(oracle, &test, RATE_SAMPLES);
    search->lightest = search->confirmed.level = 0;
    return true;
}

void rollback(struct search *search, const struct candidate *rejected) {
    ledger_drain(search);
    while (search->pool.busy) // measuring needs every worker
        ledger_free_job(ledger_wait(search));
    search->totals.rollbacks++;
    search->activity = "rolling back";
    if (turns_out_flaky(search)) {
        ledger_note(search, "note: the failure is flaky (%.0f%% of runs), so tests are repeated from now on",
                    100 * search->oracle->rate);
        search->cautious = true;
    } else if (!search->cautious) {
        salvage(search, rejected);
        search->cautious = !oracle_mend_shortcut(search->oracle);
        ledger_note(
            search,
            search->cautious
                ? "note: a shortcut disagreed with the real command, which decides every success from now on"
                : "note: a step brought in undefined behaviour and was taken back; the check that found it "
                  "now runs for every success");
    }
    // The culprit is among the edits that seemed proven.
    beliefs_doubt_proofs(&search->beliefs);
    rollback_forget_steps(search);
    table_clear(&search->verdicts);
    ledger_set_current(search, search->confirmed.candidate, search->confirmed.level);
}
