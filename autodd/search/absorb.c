#include "autodd/search/absorb.h"

#include "autodd/search/bets.h"
#include "autodd/search/blame.h"
#include "autodd/search/ledger.h"
#include "autodd/search/rollback.h"
#include "common/base/process.h"

// A test that takes less of the usual time than this, and has fewer imports, owes it to that.
#define FAR_QUICKER 0.6
// After a cut to this fraction, tests of larger candidates are not worth finishing.
#define DEEP_CUT 0.7

enum { REUSE_TOKENS = 20000 };

static int tests_ahead_of(const struct pool *pool, const struct job *job) {
    int ahead = 0;
    FOR_JOBS (other, pool)
        ahead += pool_is_queued(pool, other) && other->rank < job->rank;
    return ahead;
}

// Tests queued for a GPU are outdated by any success. A few keep it busy until new ones are built. A long
// shot for the result of a merge is not outdated by that merge, or by its parts.
static void cancel_outdone_tests(struct pool *pool, size_t tokens_before, const struct candidate *current) {
    double tokens = (double)current->tokens;
    bool deep_cut = tokens < DEEP_CUT * (double)tokens_before;
    bool has_grown = current->tokens > tokens_before;
    FOR_JOBS (job, pool)
        if (job->kind == JOB_TEST &&
            ((job->long_shot && (has_grown || cost_less(current->cost, job->proposal->base->cost))) ||
             (deep_cut && DEEP_CUT * (double)job->candidate->tokens > tokens) ||
             (pool_is_queued(pool, job) && tests_ahead_of(pool, job) >= pool->tester->lanes)))
            pool_cancel(pool, job);
}

// Imports make every test slow, so a candidate that is rid of some wins over smaller ones that still have
// them.
static bool shedding_paid_off(const struct search *search, const struct job *job) {
    const struct candidate *current = search_current(search);
    return job->runs && job->outcome.seconds < FAR_QUICKER * search->pace.kept_seconds &&
           job->candidate->imports.count < current->imports.count &&
           (double)current->tokens >= DEEP_CUT * (double)job->candidate->tokens;
}

static void cancel_slow_tests(struct pool *pool, const struct candidate *quick) {
    FOR_JOBS (job, pool)
        if (job->kind <= JOB_PROBE && job->candidate->imports.count > quick->imports.count)
            pool_cancel(pool, job);
}

static bool assumption_holds(const struct search *search, const struct job *job) {
    for (size_t i = 0; i < job->assumed.len; i++)
        if (!beliefs_is_proven(&search->beliefs, job->assumed.items[i]))
            return false;
    return true;
}

// After a merge has failed, the failures of the tests that assumed it say nothing. One that assumed only a
// small part of it may well succeed.
static void withdraw_assumptions(struct search *search, const struct job *merge) {
    beliefs_doubt_failures(&search->beliefs);
    FOR_JOBS (job, &search->pool)
        if (!assumption_holds(search, job) && 2 * job->assumed.len > merge->batch.len)
            pool_cancel(&search->pool, job);
}

// In a large file, proposing can take longer than a test. The old edits then serve on, with those that were
// accepted assumed by every test.
static bool proposal_serves_on(const struct search *search, const struct job *job) {
    const struct proposal *proposal = job->proposal;
    return proposal == search->agenda.proposal && proposal->seconds > job->outcome.seconds &&
           job->candidate->tokens > REUSE_TOKENS && 2 * job->candidate->tokens > proposal->base->tokens &&
           !job_lays_code_bare(job);
}

static void move_on(struct search *search, const struct job *job) {
    size_t before = search_current(search)->tokens;
    beliefs_count_gain(&search->beliefs, &job->batch, (double)before - (double)job->candidate->tokens);
    agenda_follow(&search->agenda, job, proposal_serves_on(search, job));
    history_move(&search->history, job->candidate, job->level);
    if (job_lays_code_bare(job) && job->outcome.output.len)
        proposer_note_failure(search->agenda.proposer, job->candidate, &job->outcome.output);
    if (job->real && !search->agenda.goal.excursion)
        ledger_note_real_success(search, job, job->level);
    else if (!search->agenda.goal.excursion)
        history_note_step(&search->history);
    // A text that is no smaller may be the same once tidied, or on its way to the merge that is rehearsed.
    if (!search->agenda.goal.excursion && job->candidate->tokens < search->pool.rehearsed_tokens)
        pool_begin_rehearsals(&search->pool, NULL);
    cancel_outdone_tests(&search->pool, before, job->candidate);
}

// Of a late success and the current candidate, the smaller wins. But one that has grown by laying code bare
// would then lose again and again, so only a deep cut wins over that.
static bool outdoes_current(const struct search *search, const struct job *job) {
    const struct candidate *current = search_current(search);
    double deep = DEEP_CUT * (double)(job_opens(job) ? job_root(job) : job)->proposal->base->tokens;
    bool opens = job_opens(job), opened = job->openings != search->agenda.openings;
    if (opens && !opened)
        return (double)current->tokens >= deep;
    return cost_less(job->candidate->cost, current->cost) &&
           (opens || !opened || (double)job->candidate->tokens < deep);
}

static void absorb_success(struct search *search, struct job *job) {
    struct candidate *current = search_current(search);
    // A cheaper level is worth more than these edits, which get merged there. But it has fewer implicit
    // headers, so it may need an import that they remove.
    bool outdated = job->level < search->history.current.level, late = job->proposal->base != current;
    if (outdated && job->candidate->imports.hash != current->imports.hash)
        return;
    beliefs_note_success(&search->beliefs, &job->batch, job->candidate);
    beliefs_note_success(&search->beliefs, &job->assumed, job->candidate);
    if (late || outdated) // either this or the current candidate will lose edits
        agenda_expect_merge(&search->agenda, &job->batch);
    if (outdated)
        return;
    bool quicker = shedding_paid_off(search, job);
    if (!late || quicker || outdoes_current(search, job))
        move_on(search, job);
    else if (!job->runs && job->proposal == search->agenda.proposal)
        agenda_drop(&search->agenda); // the merge is made already, so its edits would be merged for ever
    if (quicker) {
        pace_restart(&search->pace, job);
        cancel_slow_tests(&search->pool, job->candidate);
    }
}

static void absorb_failure(struct search *search, struct job *job) {
    if (!assumption_holds(search, job))
        return;
    bool was_merge = beliefs_is_proven(&search->beliefs, job->batch.items[0]);
    bool explained = blame_batch(&search->beliefs, job);
    // The program had two ways to fail, and other proven edits are likely to take the one that is left.
    if (was_merge && !explained)
        beliefs_doubt_proofs(&search->beliefs);
    if (was_merge)
        withdraw_assumptions(search, job);
    if (job->batch.len == 1 &&
        proposer_note_rejection(search->agenda.proposer, job->batch.items[0], &job->outcome.output))
        agenda_drop(&search->agenda);
}

static void absorb_test(struct search *search, struct job *job) {
    if (job->outcome.verdict == VERDICT_CUT_SHORT)
        return;
    if (job->runs) {
        beliefs_count_test(&search->beliefs, &job->batch, job_kept(job), job->outcome.seconds);
        pace_note_test(&search->pace, job);
        history_note_verdict(&search->history, job);
    }
    // A success makes the tests that it went on from needless, and a failure those that went on from it.
    FOR_JOBS (other, &search->pool)
        if (job_kept(job) ? bets_rests_on(job, other) : bets_rests_on(other, job))
            pool_cancel(&search->pool, other);
    // A part of a merge may fail for want of the rest, so only the whole teaches.
    if (job_kept(job))
        absorb_success(search, job);
    else if (!job->is_pair && !job->is_hedge &&
             !waiting_take_doubt(&search->waiting, &search->pool, &search->beliefs, job))
        absorb_failure(search, job);
}

// The probed candidate takes over even if the search has gone a little further, since the edits that it lacks
// are proven and merge quickly.
static void absorb_probe(struct search *search, struct job *job) {

    struct candidate *current = search_current(search);
    if (job->outcome.verdict == VERDICT_LOST)
        ladder_learn(&search->ladder, job);
    if (!job_kept(job) || job->level <= search->history.current.level ||
        (double)current->tokens < DEEP_CUT * (double)job->candidate->tokens ||
        current->imports.hash != job->candidate->imports.hash)
        return;
    if (job->candidate != current)
        agenda_expect_merge(&search->agenda, &job->batch);
    ledger_set_current(search, job->candidate, job->level);
    history_set_level(&search->history, job->candidate, job->level);
    // A test with far to go is done sooner if it starts again.
    double restarted_end = pool_now(&search->pool) + job->outcome.seconds;
    FOR_JOBS (other, &search->pool)
        if (other->kind <= JOB_PROBE && other->level < job->level &&
            (other->kind == JOB_PROBE || other->started + search->pace.kept_seconds > restarted_end))
            pool_cancel(&search->pool, other);
}

static void absorb_confirm(struct search *search, struct job *job) {
    pace_note_confirm(&search->pace, search->pool.tester, job);
    if (job->outcome.verdict == VERDICT_LOST)
        rollback(search, job);
    if (!job_kept(job))
        return;
    status_note_confirmation(&search->status, job->outcome.seconds);
    history_note_preamble(&search->history, job->preamble);
    // Real tests may have confirmed something newer meanwhile.
    if (job->candidate == search_current(search) || search_confirmed(search) != search_current(search))
        ledger_note_real_success(search, job, job->level);
}

static void absorb_study(struct search *search, struct job *job) {
    if (job->cancelled)
        return;
    if (!job->study.result && search->pace.study_below == SIZE_MAX && !process_interrupted())
        status_note(&search->status, "note: going on without %s: %s", job->study.kind->tool,
                    job->study.error.message);
    pace_end_study(&search->pace, search->pool.tester, job);
    if (job->study.result) {
        pool_cancel_studies(&search->pool, job->started);
        study_deliver(&job->study);
        agenda_drop(&search->agenda);
    }
}

void absorb_job(struct search *search, struct job *job) {
    static void (*const absorbers[])(struct search *, struct job *) = {[JOB_TEST] = absorb_test,
                                                                       [JOB_PROBE] = absorb_probe,
                                                                       [JOB_CONFIRM] = absorb_confirm,
                                                                       [JOB_STUDY] = absorb_study};
    if (job->kind == JOB_STUDY || job->generation == search->pool.generation) {
        status_trace(&search->status, pool_now(&search->pool), job);
        absorbers[job->kind](search, job);
    }
    for (struct job *settled;
         (settled = waiting_next_settled(&search->waiting, &search->pool, &search->beliefs));) {
        absorb_failure(search, settled);
        job_release(settled);
    }
}

void absorb_until_finished(struct search *search, struct job *job) {
    for (bool started = job->runs;;) {
        if (!started && pool_can_start(&search->pool, job)) {
            pool_start(&search->pool, job_retain(job));
            started = true;
        }
        struct job *done = ledger_wait(search, false);
        bool finished = done == job || (started && job->references == 1); // a rollback may have drained it
        if (done && done != job)
            absorb_job(search, done);
        job_release(done);
        if (finished)
            return;
        if (started && !search_is_going(search) && job->kind <= JOB_PROBE)
            pool_cancel(&search->pool, job);
    }
}
