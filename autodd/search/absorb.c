#include "autodd/search/absorb.h"

#include <math.h>

#include "autodd/search/blame.h"
#include "autodd/search/ledger.h"
#include "autodd/search/rollback.h"
#include "autodd/search/shedding.h"
#include "autodd/search/trace.h"
#include "common/base/clock.h"

// The shares of the workers' time for confirming, and for libclang while there is other work.
#define CONFIRM_SHARE 0.06
#define FACTS_SHARE 0.15
// After a cut to this fraction, tests of larger candidates are not worth finishing.
#define DEEP_CUT 0.7

enum { REUSE_TOKENS = 20000 };

static size_t tests_ahead_of(const struct search *search, const struct job *job) {
    size_t ahead = 0;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *other = search->pool.running[i];
        ahead += other && other->worker->queued && other->rank < job->rank;
    }
    return ahead;
}

// Tests queued for a GPU are outdated by any success. A few keep it busy until new ones are built.
static void cancel_outdone_tests(struct search *search, size_t tokens_before) {
    size_t tokens = search->current.candidate->tokens, lanes = (size_t)oracle_lanes(search->oracle);
    bool deep_cut = (double)tokens < DEEP_CUT * (double)tokens_before;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        struct job *job = search->pool.running[i];
        if (job && job->kind == JOB_TEST &&
            (job->long_shot || (deep_cut && DEEP_CUT * (double)job->candidate->tokens > (double)tokens) ||
             (job->worker->queued && tests_ahead_of(search, job) >= lanes)))
            job->worker->cancelled = true;
    }
}

static int latest_stage(const edit_set *edits, int at_least) {
    for (size_t i = 0; i < edits->len; i++)
        at_least =
            (int)edits->items[i]->pass->stage > at_least ? (int)edits->items[i]->pass->stage : at_least;
    return at_least;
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
    search->beliefs.epoch++;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *job = search->pool.running[i];
        if (job && !assumption_holds(search, job) && 2 * job->assumed.len > merge->batch.len)
            job->worker->cancelled = true;
    }
}

// In a large file, proposing can take longer than a test. The old edits then serve on, with those that were
// accepted assumed by every test.
static bool proposal_serves_on(const struct search *search, const struct job *job) {
    const struct proposal *proposal = job->proposal;
    return proposal == search->proposal && proposal->seconds > job->seconds &&
           job->candidate->tokens > REUSE_TOKENS && 2 * job->candidate->tokens > proposal->base->tokens &&
           !job_lays_code_bare(job);
}

static void absorb_success(struct search *search, struct job *job) {
    // A cheaper level is worth more than these edits, which get merged there. But it has fewer implicit
    // headers, so it may need an include that they remove.
    bool outdated = job->level < search->current.level;
    if (outdated && job->candidate->imports.hash != search->current.candidate->imports.hash)
        return;
    beliefs_note_success(&search->beliefs, &job->batch, job->candidate);
    beliefs_note_success(&search->beliefs, &job->assumed, job->candidate);
    struct candidate *current = search->current.candidate;
    if (job->proposal->base != current || outdated) // either this or the current candidate will lose edits
        search->merge_stage = latest_stage(
            &job->batch, search->merge_stage > search->last_stage ? search->merge_stage : search->last_stage);
    if (outdated)
        return;
    bool quicker = shedding_paid_off(search, job) &&
                   (double)current->tokens >= DEEP_CUT * (double)job->candidate->tokens;
    if (job->proposal->base != current && !cost_less(job->candidate->cost, current->cost) && !quicker) {
        // The merge is made already, so its edits would be merged for ever.
        if (!job->runs && job->proposal == search->proposal)
            ledger_drop_proposal(search);
        return;
    }
    size_t before = current->tokens;
    search->last_stage = latest_stage(&job->batch, 0);
    beliefs_record(&search->beliefs, job->batch.items[0]->pass)->tokens_removed +=
        (double)before - (double)job->candidate->tokens;
    bool serves_on = proposal_serves_on(search, job);
    ledger_set_current(search, job->candidate, job->level);
    if (serves_on) {
        search->proposal = job->proposal;
        search->proposal->references++;
        search->proposal->current = job->candidate->hash;
    }
    if (job_lays_code_bare(job) && job->output.len)
        proposer_note_failure(search->proposer, job->candidate, &job->output);
    if (job->real && !search->goal.excursion)
        ledger_note_real_success(search, job);
    else if (!search->goal.excursion)
        rollback_note_step(search);
    cancel_outdone_tests(search, before);
    if (quicker)
        shedding_cancel_slow_tests(search, job);
}

static void absorb_failure(struct search *search, struct job *job) {
    if (!assumption_holds(search, job))
        return;
    bool was_merge = beliefs_is_proven(&search->beliefs, job->batch.items[0]);
    bool explained = blame_batch(&search->beliefs, &job->batch, job->proposal->base, &job->output);
    // The program had two ways to fail, and other proven edits are likely to take the one that is left.
    if (was_merge && !explained)
        beliefs_doubt_proofs(&search->beliefs);
    if (was_merge)
        withdraw_assumptions(search, job);
    if (job->batch.len == 1 && proposer_note_rejection(search->proposer, job->batch.items[0], &job->output))
        ledger_drop_proposal(search);
}

static bool awaits_merge(const struct search *search, const struct job *job) {
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *merge = search->pool.running[i];
        if (merge && merge->merging)
            return beliefs_any_under_test(&search->beliefs, &job->assumed);
    }
    return false;
}

// A merge that does not compile fails at the same moment as the tests that assume it, and their edits, the
// best on offer, must not take the blame.
static void absorb_failure_in_turn(struct search *search, struct job *job) {
    if (!awaits_merge(search, job)) {
        absorb_failure(search, job);
        return;
    }
    job->references++;
    beliefs_set_under_test(&search->beliefs, &job->batch, true);
    vec_push(&search->in_doubt, job);
}

static void settle_doubts(struct search *search) {
    size_t left = 0;
    for (size_t i = 0; i < search->in_doubt.len; i++) {
        struct job *job = search->in_doubt.items[i];
        if (awaits_merge(search, job)) {
            search->in_doubt.items[left++] = job;
            continue;
        }
        beliefs_set_under_test(&search->beliefs, &job->batch, false);
        absorb_failure(search, job);
        ledger_free_job(job);
    }
    search->in_doubt.len = left;
}

static void absorb_test(struct search *search, struct job *job) {
    trace_test(search, job);
    if (job->verdict == VERDICT_CUT_SHORT)
        return;
    bool kept = job->verdict == VERDICT_KEPT;
    if (job->runs) {
        struct pass_record *record = beliefs_record(&search->beliefs, job->batch.items[0]->pass);
        record->tests++;
        record->successes += kept;
        record->seconds += job->seconds;
        double *mean = kept ? &search->kept_seconds : &search->lost_seconds;
        *mean += (*mean ? 0.3 : 1) * (job->seconds - *mean);
        struct cached_verdict *cached = table_insert(&search->verdicts, job->candidate->hash);
        cached->kept = kept;
        cached->level = job->level;
    }
    (kept ? absorb_success : absorb_failure_in_turn)(search, job);
}

// The probed candidate takes over even if the search has gone a little further, since the edits that it lacks
// are proven and merge quickly.
static void absorb_probe(struct search *search, struct job *job) {
    trace_level(search, job);
    struct candidate *current = search->current.candidate;
    if (job->verdict == VERDICT_LOST)
        blocker_learn(&search->blockers[job->level], job->candidate, &job->output);
    if (job->verdict != VERDICT_KEPT || job->level <= search->current.level ||
        (double)current->tokens < DEEP_CUT * (double)job->candidate->tokens ||
        current->imports.hash != job->candidate->imports.hash)
        return;
    if (job->candidate != current && search->merge_stage < search->last_stage)
        search->merge_stage = search->last_stage;
    if (job->candidate == search->confirmed.candidate)
        search->confirmed.level = job->level;
    ledger_set_current(search, job->candidate, job->level);
    // A test with far to go is done sooner if it starts again.
    for (int i = 0; i < search->oracle->worker_count; i++) {
        struct job *other = search->pool.running[i];
        if (other && other->kind <= JOB_PROBE && other->level < job->level &&
            (other->kind == JOB_PROBE ||
             other->started + search->kept_seconds > clock_seconds() + job->seconds))
            other->worker->cancelled = true;
    }
}

static void absorb_confirm(struct search *search, struct job *job) {
    int workers = oracle_real_lanes(search->oracle);
    search->next_confirm =
        clock_seconds() + fmax(job->seconds / (CONFIRM_SHARE * workers) - job->seconds, 0.5);
    if (job->verdict == VERDICT_LOST)
        rollback(search, job->candidate);
    if (job->verdict != VERDICT_KEPT)
        return;
    search->preamble = job->preamble;
    search->preamble_works = job->preamble;
    // Real tests may have confirmed something newer meanwhile.
    if (job->candidate == search->current.candidate ||
        search->confirmed.candidate != search->current.candidate)
        ledger_note_real_success(search, job);
}

static void absorb_facts(struct search *search, struct job *job) {
    search->next_facts =
        clock_seconds() + job->seconds / (FACTS_SHARE * search->oracle->worker_count) - job->seconds;
    trace_parse(search, job);
    if (job->study.result) {
        study_deliver(&job->study);
        ledger_drop_proposal(search);
        return;
    }
    if (search->facts_below == SIZE_MAX && !process_interrupted())
        ledger_note(search, "note: going on without %s: %s", job->study.kind->tool, job->study.error.message);
    search->facts_below = job->candidate->tokens / 2;
}

void absorb_job(struct search *search, struct job *job) {
    if (job->kind == JOB_FACTS)
        absorb_facts(search, job);
    else if (job->generation == search->generation)
        (job->kind == JOB_TEST    ? absorb_test
         : job->kind == JOB_PROBE ? absorb_probe
                                  : absorb_confirm)(search, job);
    settle_doubts(search);
}
