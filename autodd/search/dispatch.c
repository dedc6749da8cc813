#include "autodd/search/dispatch.h"

#include <math.h>

#include "autodd/search/absorb.h"
#include "autodd/search/ledger.h"
#include "autodd/search/levels.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

#define LONG_SHOT_CHANCE 0.02
// Proposing afresh for every worker may take this much of a test's time.
#define AHEAD_SHARE 0.3
// Edits for an earlier candidate serve until a test is expected to remove less than this.
#define REUSE_SHARE 0.002

// A file this large needs libclang for its first cuts.
enum { LARGE_TOKENS = 20000, WAIT_FOR_FACTS_TOKENS = 300000 };

static bool confirm_is_due(const struct search *search) {
    bool unconfirmed = search->current.candidate != search->confirmed.candidate ||
                       (search->preamble && !search->preamble_works);
    return unconfirmed && !search->goal.excursion && clock_seconds() >= search->next_confirm &&
           !ledger_is_running(search, JOB_CONFIRM);
}

bool dispatch_facts(struct search *search, bool stuck) {
    struct proposal *proposal = search->proposal;
    struct candidate *candidate = proposal->base;
    bool ripe = candidate->tokens > LARGE_TOKENS || proposal->opened > STAGE_MEDIUM;
    if (search->without_facts || search->goal.only || search->goal.excursion || proposal->facts_considered ||
        candidate->tokens >= search->facts_below || candidate->hash == search->facts_hash ||
        !(stuck || (ripe && clock_seconds() >= search->next_facts)) || ledger_is_running(search, JOB_FACTS))
        return false;
    proposal->facts_considered = true;
    struct study study;
    if (!proposer_wants_study(search->proposer, candidate, &study))
        return false;
    search->facts_hash = candidate->hash;
    struct job *job = ledger_new_job(search, JOB_FACTS, candidate_retain(candidate));
    job->study = study;
    pool_start(&search->pool, job);
    return true;
}

// Leaves in the batch only the edits that went in, or else its first.
static struct candidate *apply_choice(struct beliefs *beliefs, const struct proposal *proposal,
                                      struct choice *choice) {
    const struct candidate *base = proposal->base;
    edit_set all = {0}, *batch = &choice->batch;
    for (size_t i = 0; i < batch->len + (proposal->ahead ? 0 : choice->assumed.len); i++)
        vec_push(&all, i < batch->len ? batch->items[i] : choice->assumed.items[i - batch->len]);
    bool *applied = xcalloc(all.len, sizeof *applied);
    struct candidate *result = candidate_apply(base, all.items, all.len, applied);
    size_t kept = 0;
    for (size_t i = 0; i < batch->len; i++)
        if (applied[i])
            batch->items[kept++] = batch->items[i];
        else if (!isfinite(choice->yield)) // or the merge would never count as under way
            beliefs_rule_out(beliefs, batch->items[i], base);
    batch->len = kept ? kept : 1;
    free(applied);
    vec_release(&all);
    return result;
}

// The cost must fall, which is why the search ends. Edits that lay code bare run out by themselves.
static bool is_progress(const struct job *job, const struct cached_verdict *cached) {
    return cost_less(job->candidate->cost, job->proposal->base->cost) ||
           (job_lays_code_bare(job) && !(cached && cached->visited));
}

static double success_cost(const struct search *search) {
    double cost = search->oracle->signature.kind == SIGNATURE_HANG ? 10 : 1;
    if (search->kept_seconds && search->lost_seconds)
        cost = fmax(1, search->kept_seconds / search->lost_seconds);
    // With many workers, small batches side by side finish sooner than large ones that have to be split.
    return cost * fmax(0.3, fmin(1, 3.0 / oracle_lanes(search->oracle)));
}

static bool is_worthwhile(const struct search *search, const struct choice *choice) {
    double tokens = (double)search->current.candidate->tokens;
    return choice->batch.len && choice->yield * success_cost(search) >= search->goal.least_share * tokens;
}

bool dispatch_awaits_result(const struct search *search) {
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *job = search->pool.running[i];
        if (job && !job->filler &&
            (job->kind != JOB_CONFIRM || (search->goal.only && job->candidate == search->current.candidate)))
            return true;
    }
    return false;
}

// Starts a test of the choice, which it takes over, unless the verdict is known.
static void test_choice(struct search *search, struct proposal *proposal, struct choice choice) {
    struct job *job = ledger_new_job(search, JOB_TEST, apply_choice(&search->beliefs, proposal, &choice));
    edit_set batch = job->batch = choice.batch;
    job->assumed = choice.assumed;
    job->merging = !isfinite(choice.yield);
    job->filler = !is_worthwhile(search, &choice);
    job->long_shot =
        !job->merging && beliefs_chance(&search->beliefs, batch.items[0], proposal->base) < LONG_SHOT_CHANCE;
    job->proposal = proposal;
    proposal->references++;
    job->assumed_from = search->proposal;
    search->proposal->references++;
    search->activity = batch.items[0]->pass->name;
    const struct cached_verdict *cached = table_find(&search->verdicts, job->candidate->hash);
    if (cached && cached->kept && cached->level < job->level)
        cached = NULL;
    if (!is_progress(job, cached)) {
        for (size_t i = 0; i < batch.len; i++)
            beliefs_rule_out(&search->beliefs, batch.items[i], proposal->base);
    } else if (cached) {
        search->totals.cache_hits++;
        job->verdict = cached->kept ? VERDICT_KEPT : VERDICT_LOST;
        job->level = cached->kept ? cached->level : job->level;
        absorb_job(search, job);
    } else {
        // Edits of the smallest candidate first, in the order that they were chosen.
        job->rank = (uint64_t)proposal->base->tokens << 32 | search->tests_started++;
        ledger_start_test(search, job);
        return;
    }
    ledger_free_job(job);
}

// Many edits become possible only after others, so while a merge is under test, the choice is made among the
// edits for its result. Returns their proposal.
static struct proposal *choose_ahead(struct search *search, struct choice *choice, double cost) {
    struct proposal *proposal = search->proposal;
    bool worthwhile = choice->assumed.len && !proposal->current &&
                      proposal->seconds * oracle_lanes(search->oracle) < AHEAD_SHARE * search->kept_seconds;
    for (size_t i = 0; i < choice->assumed.len; i++)
        worthwhile &= choice->assumed.items[i]->pass->stage != STAGE_OPEN;
    if (!worthwhile)
        return proposal;
    struct candidate *merged =
        candidate_apply(proposal->base, choice->assumed.items, choice->assumed.len, NULL);
    if (!search->ahead || search->ahead->base->hash != merged->hash) {
        proposal_release(search->ahead);
        search->ahead = proposal_create(merged);
        search->ahead->ahead = true;
    }
    candidate_release(merged);
    struct choice further =
        proposal_choose(search->ahead, search->proposer, &search->beliefs, &search->goal, 0, cost);
    vec_release(&choice->batch);
    choice->batch = further.batch;
    choice->yield = further.yield;
    return search->ahead;
}

static bool dispatch_test_or_facts(struct search *search) {
    if (!search->proposal)
        search->proposal = proposal_create(search->current.candidate);
    double cost = success_cost(search), tokens = (double)search->current.candidate->tokens;
    struct choice choice = proposal_choose(search->proposal, search->proposer, &search->beliefs,
                                           &search->goal, search->merge_stage, cost);
    if (search->proposal->current && choice.yield < REUSE_SHARE * tokens) {
        vec_release(&choice.batch);
        vec_release(&choice.assumed);
        ledger_drop_proposal(search);
        return true;
    }
    if (!choice.assumed.len && !choice.leaves_proven && isfinite(choice.yield))
        search->merge_stage = 0;
    struct proposal *proposal = choose_ahead(search, &choice, cost);
    bool worthwhile = is_worthwhile(search, &choice) ||
                      (choice.batch.len && !search->goal.excursion && dispatch_awaits_result(search));
    bool parsing =
        isfinite(choice.yield) && dispatch_facts(search, !search->goal.least_share && choice.yield < 0.01);
    // Blind cuts of so much code are slow tests that the facts will make needless.
    bool waiting = tokens > WAIT_FOR_FACTS_TOKENS && ledger_is_running(search, JOB_FACTS);
    if (parsing || waiting || !worthwhile) {
        vec_release(&choice.batch);
        vec_release(&choice.assumed);
        return parsing;
    }
    test_choice(search, proposal, choice);
    return true;
}

bool dispatch_job(struct search *search) {
    if (!confirm_is_due(search))
        return levels_start_probe(search) || dispatch_test_or_facts(search);
    ledger_start_confirm(search);
    return true;
}

void dispatch_head_start(struct search *search, struct candidate *candidate) {
    struct version current = search->current;
    struct goal goal = search->goal;
    search->current = (struct version){candidate, 1};
    search->goal = (struct goal){.tokens_only = goal.tokens_only};
    ledger_drop_proposal(search);
    search->proposal = proposal_create(candidate);
    if (pool_has_room(&search->pool))
        dispatch_facts(search, true);
    // A known verdict would be acted on at once.
    table_clear(&search->verdicts);
    while (pool_has_room(&search->pool) && candidate->tokens < LARGE_TOKENS &&
           dispatch_test_or_facts(search)) {
    }
    ledger_drop_proposal(search);
    search->current = current;
    search->goal = goal;
}
