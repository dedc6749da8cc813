#include "autodd/search/search.h"

#include <math.h>

#include "autodd/search/ledger.h"
#include "autodd/search/levels.h"
#include "autodd/search/rollback.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

// The share of the run that may go to growing the candidate on purpose, beyond a few tests' worth.
#define EXPLORE_SHARE 0.3
// Reducing a grown candidate ends with the tests that are expected to remove less of it than this.
#define EXCURSION_SHARE 0.005

#define LONG_SHOT_CHANCE 0.02
// Proposing afresh for every worker may take this much of a test's time.
#define AHEAD_SHARE 0.3
// Edits for an earlier candidate serve until a test is expected to remove less than this.
#define REUSE_SHARE 0.002

// A file this large needs libclang for its first cuts.
enum { LARGE_TOKENS = 20000, WAIT_FOR_FACTS_TOKENS = 300000 };

void search_init(struct search *search, struct oracle *oracle, struct candidate *input,
                 const struct strbuf *output) {
    *search = (struct search){
        .started = clock_seconds(),
        .deadline = INFINITY,
        .oracle = oracle,
        .proposer = proposer_create(),
        .verdicts = {.value_size = sizeof(struct cached_verdict)},
        .lightest = oracle->level_count - 1,
        .next_confirm = clock_seconds() + 2 * oracle->first_seconds,
        .facts_below = SIZE_MAX,
        .activity = "starting",
    };
    beliefs_init(&search->beliefs);
    if (oracle->spec.run)
        proposer_expect_runs(search->proposer);
    pool_init(&search->pool, oracle);
    ledger_set_current(search, input, 0);
    version_set(&search->confirmed, input, 0);
    strbuf_add(&search->confirmed_output, strbuf_text(output), output->len);
    proposer_note_failure(search->proposer, input, strbuf_text(output), output->len);
}

void search_release(struct search *search) {
    ledger_drain(search);
    if (search->pool.busy) // only libclang is left, and it knows no other way to stop
        process_interrupt();
    while (search->pool.busy)
        ledger_free_job(ledger_wait(search));
    rollback_forget_steps(search);
    vec_release(&search->twins);
    pool_release(&search->pool);
    ledger_drop_proposal(search);
    proposer_free(search->proposer);
    beliefs_release(&search->beliefs);
    for (int i = 0; i < MAX_LEVELS; i++)
        blocker_forget(&search->blockers[i]);
    table_clear(&search->verdicts);
    candidate_release(search->current.candidate);
    candidate_release(search->confirmed.candidate);
    strbuf_release(&search->confirmed_output);
}

static bool confirm_is_due(const struct search *search) {
    bool unconfirmed = search->current.candidate != search->confirmed.candidate ||
                       (search->preamble && !search->preamble_works);
    return unconfirmed && !search->goal.excursion && clock_seconds() >= search->next_confirm &&
           !ledger_is_running(search, JOB_CONFIRM);
}

static bool start_facts_if_wanted(struct search *search, bool stuck) {
    struct proposal *proposal = search->proposal;
    struct candidate *candidate = proposal->base;
    bool ripe = candidate->tokens > LARGE_TOKENS || proposal->opened > STAGE_MEDIUM;
    if (search->without_facts || search->goal.only_pass || search->goal.excursion ||
        proposal->facts_considered || candidate->tokens >= search->facts_below ||
        candidate->hash == search->facts_hash ||
        !(stuck || (ripe && clock_seconds() >= search->next_facts)) || ledger_is_running(search, JOB_FACTS))
        return false;
    proposal->facts_considered = true;
    if (!proposer_wants_facts(search->proposer, candidate))
        return false;
    search->facts_hash = candidate->hash;
    pool_start(&search->pool, ledger_new_job(search, JOB_FACTS, candidate_retain(candidate)));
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
           (ledger_lays_code_bare(job) && !(cached && cached->visited));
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

// Whether a job is running that the search must not end without.
static bool awaits_result(const struct search *search) {
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *job = search->pool.running[i];
        if (job && !job->filler && (job->kind != JOB_CONFIRM || job->candidate == search->current.candidate))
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
        ledger_absorb(search, job);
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

// Finds work for an idle worker. False when there is none just now.
static bool start_something(struct search *search) {
    if (confirm_is_due(search)) {
        ledger_start_confirm(search);
        return true;
    }
    if (levels_start_probe(search))
        return true;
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
                      (choice.batch.len && !search->goal.excursion && awaits_result(search));
    bool parsing = isfinite(choice.yield) &&
                   start_facts_if_wanted(search, !search->goal.least_share && choice.yield < 0.01);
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

// What was learnt under one way of testing does not hold under another.
static void set_goal(struct search *search, struct goal goal) {
    int most = goal.own_flags ? 0 : 1;
    if (goal.full_headers || goal.own_flags) {
        search->current.level = search->current.level < most ? search->current.level : most;
        table_clear(&search->verdicts);
        beliefs_forget_edits(&search->beliefs);
    }
    // Smaller numbers would bring a hang or a blow-up to the very edge of its bound, each at that bound's
    // cost.
    goal.tokens_only = search->oracle->signature.bound > 0;
    search->goal = goal;
    ledger_drop_proposal(search);
}

bool search_run(struct search *search, struct goal goal) {
    set_goal(search, goal);
    while (search->state == SEARCH_GOING) {
        // Take in every result before proposing again, which each success would make us redo.
        bool ran_dry = false;
        while (!ran_dry && pool_has_room(&search->pool) &&
               (search->proposal || !pool_has_finished(&search->pool)) && search->state == SEARCH_GOING &&
               !process_interrupted())
            ran_dry = !start_something(search);
        if (ran_dry && !awaits_result(search))
            break;
        struct job *job = ledger_wait(search);
        if (job)
            ledger_absorb(search, job);
        ledger_free_job(job);
    }
    ledger_drain(search);
    search->goal.excursion = false;
    return search->state == SEARCH_GOING;
}

bool search_confirm(struct search *search, bool *confirmed) {
    struct candidate *candidate = search->current.candidate;
    *confirmed =
        candidate == search->confirmed.candidate && (search->preamble_confirmed || !search->preamble);
    if (!*confirmed) {
        struct job *job = ledger_new_job(search, JOB_CONFIRM, candidate_retain(candidate));
        job->preamble = search->preamble;
        search->activity = "confirming";
        ledger_finish_job(search, job);
        // What the real command has passed before needs no rollback, only better luck.
        *confirmed =
            job->verdict == VERDICT_KEPT || (candidate == search->confirmed.candidate && search->cautious);
        ledger_absorb(search, job);
        ledger_free_job(job);
    }
    return search->state == SEARCH_GOING;
}

void search_choose_level(struct search *search) {
    // The other workers have nothing better to do meanwhile.
    if (search->lightest && search->oracle->worker_count > 1) {
        search->proposal = search->proposal ? search->proposal : proposal_create(search->current.candidate);
        start_facts_if_wanted(search, true);
    }
    struct job *job = levels_find(search, search->current.candidate, false);
    search->current.level = search->confirmed.level = job ? job->level : 0;
    if (!job) // not even the most faithful shortcut shows this failure
        search->lightest = 0;
    ledger_free_job(job);
}

bool search_adopt(struct search *search, struct candidate *candidate, bool unrelated) {
    int level = search->current.level;
    bool same = candidate->hash == search->current.candidate->hash;
    struct job *job = same        ? NULL
                      : unrelated ? levels_find(search, candidate, true)
                                  : levels_try(search, candidate, level);
    if (job) {
        ledger_set_current(search, candidate, job->level);
        if (unrelated)
            proposer_note_failure(search->proposer, candidate, strbuf_text(&job->output), job->output.len);
        if (job->real && !search->goal.excursion)
            ledger_note_real_success(search, job);
    }
    bool adopted = job || same;
    ledger_free_job(job);
    candidate_release(candidate);
    return adopted;
}

void search_assume(struct search *search, struct candidate *candidate) {
    ledger_set_current(search, candidate, 0);
    version_set(&search->confirmed, candidate, 0);
}

// The likeliest growing edit that was not tried yet, applied; or NULL.
static struct candidate *grow(struct search *search, struct table *tried) {
    struct edit_list list = {0};
    proposer_propose(search->proposer, search->current.candidate, STAGE_GROW, &list);
    const struct edit *best = NULL;
    for (size_t i = 0; i < list.edits.len; i++)
        if (!table_find(tried, list.edits.items[i].key) && (!best || list.edits.items[i].prior > best->prior))
            best = &list.edits.items[i];
    struct candidate *grown = NULL;
    if (best) {
        table_insert(tried, best->key);
        search->activity = best->pass->name;
        grown = candidate_apply(search->current.candidate, &best, 1, NULL);
    }
    edit_list_release(&list);
    return grown;
}

bool search_explore(struct search *search) {
    struct table tried = {.value_size = 1};
    // Counted in tests and not in seconds, so that the result does not depend on the machine's load.
    double allowance = 100 + EXPLORE_SHARE * (double)search->totals.tests;
    for (struct candidate *grown;
         allowance > 0 && search->state == SEARCH_GOING && (grown = grow(search, &tried));) {
        struct version before = {candidate_retain(search->current.candidate), search->current.level};
        size_t tests = search->totals.tests;
        search->goal.excursion = true;
        if (search_adopt(search, grown, false))
            search_run(search, (struct goal){.excursion = true, .least_share = EXCURSION_SHARE});
        search->goal.excursion = false;
        if (search->current.candidate->cost.tokens < before.candidate->cost.tokens) {
            search_run(search, (struct goal){0});
        } else {
            ledger_set_current(search, before.candidate, before.level);
            allowance -= (double)(search->totals.tests - tests);
        }
        candidate_release(before.candidate);
    }
    table_clear(&tried);
    return search->state == SEARCH_GOING;
}
