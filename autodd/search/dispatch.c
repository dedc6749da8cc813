#include "autodd/search/dispatch.h"

#include <math.h>

#include "autodd/search/absorb.h"
#include "autodd/search/bets.h"
#include "autodd/search/ending.h"
#include "autodd/search/hedges.h"
#include "autodd/search/ledger.h"
#include "autodd/search/levels.h"
#include "autodd/search/pairs.h"
#include "common/base/alloc.h"

#define STUDY_TIMEOUT 60.0
// Proposing afresh for every worker may take this much of a test's time.
#define AHEAD_SHARE 0.3
// Edits for an earlier candidate serve until a test is expected to remove less than this.
#define REUSE_SHARE 0.002

enum { LANES_PER_HEDGE = 8, PAIRS_PER_LANE = 4 };
// A file this large needs a study for its first cuts.
enum { LARGE_TOKENS = 20000, WAIT_FOR_STUDY_TOKENS = 300000 };

static bool confirm_is_due(const struct search *search) {
    bool unconfirmed = search_current(search) != search_confirmed(search) ||
                       (search->history.preamble && !search->history.preamble_works);
    bool is_urgent =
        search->plan.setup->runs && 2 * search_current(search)->tokens < search_confirmed(search)->tokens;
    double due = fmin(search->pace.next_confirm, is_urgent ? search->pace.next_urgent_confirm : INFINITY);
    return unconfirmed && !search->agenda.goal.excursion && pool_now(&search->pool) >= due &&
           !pool_holds(&search->pool, JOB_CONFIRM);
}

static bool awaits_first_study(const struct search *search) {
    return !search->pace.has_studied && proposer_studies_first(search->agenda.proposer);
}

// A study of a text that is half or twice the size says too little about this one.
static bool is_outdated(const struct job *study, const struct candidate *candidate) {
    return study->candidate->tokens > 2 * candidate->tokens ||
           2 * study->candidate->tokens < candidate->tokens;
}

static bool leaves_it_to_others(const struct search *search, const struct candidate *candidate, bool stuck) {
    bool may_overtake = !search->plan.setup->runs && (stuck || pool_is_wide(&search->pool));
    FOR_JOBS (job, &search->pool)
        if (job->kind == JOB_STUDY && !job->cancelled && !(may_overtake && is_outdated(job, candidate)))
            return true;
    return false;
}

bool dispatch_study(struct search *search, bool stuck) {
    const struct pace *pace = &search->pace;
    struct proposal *proposal = agenda_open(&search->agenda, search_current(search));
    struct candidate *candidate = proposal->base;
    // A program's tests cost as much as a study.
    bool ripe =
        search->plan.setup->runs || candidate->tokens > LARGE_TOKENS || proposal->opened > STAGE_MEDIUM;
    bool due = stuck || awaits_first_study(search) || (ripe && pool_now(&search->pool) >= pace->next_study);
    if (!due || search->agenda.goal.only || search->agenda.goal.excursion || proposal->study_considered ||
        candidate->tokens >= pace->study_below || candidate->hash == pace->studied ||
        leaves_it_to_others(search, candidate, stuck))
        return false;
    proposal->study_considered = true;
    struct study study;
    if (!proposer_wants_study(search->agenda.proposer, candidate, &study)) {
        pool_cancel_studies(&search->pool, INFINITY);
        return false;
    }
    pace_begin_study(&search->pace, candidate);
    struct job *job = ledger_new_job(search, JOB_STUDY, candidate_retain(candidate));
    job->study = study;
    job->study.level = job->level;
    job->study.timeout = STUDY_TIMEOUT + 10 * search->pool.tester->first_seconds;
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

static bool is_worthwhile(const struct search *search, const struct choice *choice) {
    double tokens = (double)search_current(search)->tokens;
    return choice->batch.len && choice->yield * pace_success_cost(&search->pace, search->pool.tester) >=
                                    search->agenda.goal.least_share * tokens;
}

// Pairs take only the time that the ending would take anyway.
static bool is_awaited(const struct search *search, const struct job *job) {
    if (job->is_pair)
        return pool_count_rehearsing(&search->pool);
    if (job->kind == JOB_CONFIRM)
        return search->agenda.goal.only && job->candidate == search_current(search);
    return !job->filler;
}

bool dispatch_awaits_result(const struct search *search) {
    FOR_JOBS (job, &search->pool)
        if (is_awaited(search, job))
            return true;
    return false;
}

// Starts a test of the choice, which it takes over, unless the verdict is known.
static void test_choice(struct search *search, struct proposal *proposal, struct job *parent,
                        struct choice choice) {
    struct job *job = ledger_new_job(search, JOB_TEST, apply_choice(&search->beliefs, proposal, &choice));
    edit_set batch = job->batch = choice.batch;
    job->assumed = choice.assumed;
    job->parent = parent ? job_retain(parent) : NULL;
    job->chance = choice.chance;
    job->openings = search->agenda.openings;
    job->merging = !isfinite(choice.yield);
    job->is_hedge = choice.is_hedge;
    job->is_pair = choice.is_pair;
    job->filler = !is_worthwhile(search, &choice);
    double first_chance = beliefs_chance(&search->beliefs, batch.items[0], proposal->base);
    job->long_shot = job->is_pair || (!job->merging && first_chance < LONG_SHOT_CHANCE);
    job->proposal = proposal_retain(proposal);
    job->assumed_from = proposal_retain(search->agenda.proposal);
    status_set_activity(&search->status, job->is_pair ? "pairs of edits" : batch.items[0]->pass->name);
    const struct cached_verdict *cached = history_verdict(&search->history, job->candidate, job->level);
    if (!is_progress(job, cached)) {
        for (size_t i = 0; i < batch.len; i++)
            beliefs_rule_out(&search->beliefs, batch.items[i], proposal->base);
    } else if (cached) {
        pool_count_cache_hit(&search->pool);
        job->outcome.verdict = cached->kept ? VERDICT_KEPT : VERDICT_LOST;
        job->level = cached->kept ? cached->level : job->level;
        absorb_job(search, job);
    } else {
        ledger_start_test(search, job);
        return;
    }
    job_release(job);
}

// Many edits become possible only after others, so while a merge is under test, the choice is made among the
// edits for its result. Returns their proposal.
static struct proposal *choose_ahead(struct search *search, struct choice *choice,
                                     const struct chooser *chooser) {
    struct proposal *proposal = search->agenda.proposal;
    bool worthwhile =
        choice->assumed.len && !proposal->current &&
        proposal->seconds * search->pool.tester->lanes < AHEAD_SHARE * search->pace.kept_seconds;
    for (size_t i = 0; i < choice->assumed.len; i++)
        worthwhile &= choice->assumed.items[i]->pass->stage != STAGE_OPEN;
    if (!worthwhile)
        return proposal;
    struct proposal *ahead = agenda_look_ahead(&search->agenda, &choice->assumed);
    struct choice further = proposal_choose(ahead, chooser, 0);
    vec_release(&choice->batch);
    vec_release(&further.assumed);
    further.assumed = choice->assumed;
    *choice = further;
    return ahead;
}

// Few workers are better spent on edits that need no luck but their own.
static struct job *choose_bet(struct search *search, const struct proposal *proposal, struct choice *choice,
                              const struct chooser *chooser) {
    if (!pool_is_wide(&search->pool) || !isfinite(choice->yield) || proposal->current)
        return NULL;
    double test_seconds =
        search->pace.kept_seconds ? search->pace.kept_seconds : search->pool.tester->first_seconds;
    double spare_seconds = AHEAD_SHARE * test_seconds - search->agenda.proposal->seconds;
    return bets_choose(&search->pool, chooser, proposal->base, spare_seconds, choice);
}

static bool dispatch_test_or_study(struct search *search) {
    struct chooser chooser = {search->agenda.proposer, &search->beliefs, &search->agenda.goal,
                              search->pool.tester, pace_success_cost(&search->pace, search->pool.tester)};
    double tokens = (double)search_current(search)->tokens;
    struct choice choice = proposal_choose(agenda_open(&search->agenda, search_current(search)), &chooser,
                                           search->agenda.merge_stage);
    if (search->agenda.proposal->current && choice.yield < REUSE_SHARE * tokens) {
        choice_release(&choice);
        agenda_drop(&search->agenda);
        return true;
    }
    if (!choice.assumed.len && !choice.leaves_proven && isfinite(choice.yield))
        agenda_expect_no_merge(&search->agenda);
    struct proposal *proposal = choose_ahead(search, &choice, &chooser);
    struct job *parent = choose_bet(search, proposal, &choice, &chooser);
    bool worthwhile = is_worthwhile(search, &choice) ||
                      (choice.batch.len && !search->agenda.goal.excursion && dispatch_awaits_result(search));
    bool studying = isfinite(choice.yield) &&
                    dispatch_study(search, !search->agenda.goal.least_share && choice.yield < 0.01);
    // Blind cuts of so much code are slow tests that the study will make needless.
    bool waiting = (tokens > WAIT_FOR_STUDY_TOKENS ||
                    (awaits_first_study(search) && !ledger_affords_spare_tests(search))) &&
                   pool_holds(&search->pool, JOB_STUDY);
    if (studying || waiting || !worthwhile) {
        choice_release(&choice);
        return studying;
    }
    test_choice(search, parent ? parent->sequel : proposal, parent, choice);
    return true;
}

static bool dispatch_hedge(struct search *search) {
    struct job *merge = NULL;
    FOR_JOBS (job, &search->pool)
        if (job->merging && !job->is_hedge && !job->cancelled && job->proposal == search->agenda.proposal)
            merge = job;
    if (!merge || merge->proposal->current || search->agenda.goal.own_flags ||
        !ledger_affords_spare_tests(search) ||
        (merge->hedges + 1) * LANES_PER_HEDGE > search->pool.tester->lanes)
        return false;
    struct choice part = {hedges_choose(&merge->batch, merge->hedges), .is_hedge = true, .yield = INFINITY};
    if (!part.batch.len)
        return false;
    merge->hedges++;
    test_choice(search, merge->proposal, NULL, part);
    return true;
}

bool dispatch_job(struct search *search) {
    if (!confirm_is_due(search))
        return levels_start_probe(search) || dispatch_hedge(search) || dispatch_test_or_study(search);
    pool_start(&search->pool, ledger_new_job(search, JOB_CONFIRM, candidate_retain(search_current(search))));
    return true;
}

bool dispatch_pair(struct search *search) {
    struct pool *pool = &search->pool;
    struct job *merge = ending_best_merge(pool);
    struct proposal *last = ending_last_proposal(search, merge);
    // A test of a hang or a program costs too much.
    if (!last || !ledger_affords_spare_tests(search) || pool->tester->has_bound || !pool_has_room(pool) ||
        !(dispatch_awaits_result(search) || pool_count_rehearsing(pool)))
        return false;
    struct choice pair =
        pairs_choose(last, search->agenda.proposer, PAIRS_PER_LANE * (size_t)pool->tester->lanes);
    if (pair.batch.len)
        test_choice(search, last, merge, pair);
    return pair.batch.len;
}

void dispatch_head_start(struct search *search, struct candidate *candidate) {
    struct version before = {candidate_retain(search_current(search)), search->history.current.level};
    struct goal goal = search->agenda.goal;
    history_move(&search->history, candidate, 1);
    agenda_set_goal(&search->agenda, (struct goal){0});
    if (pool_has_room(&search->pool))
        dispatch_study(search, true);
    history_forget_verdicts(&search->history); // a known one would be acted on at once
    while (pool_has_room(&search->pool) && candidate->tokens < LARGE_TOKENS &&
           dispatch_test_or_study(search)) {
    }
    agenda_set_goal(&search->agenda, goal);
    history_move(&search->history, before.candidate, before.level);
    candidate_release(before.candidate);
}
