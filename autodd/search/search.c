#include "autodd/search/search.h"

#include <math.h>

#include "autodd/search/absorb.h"
#include "autodd/search/dispatch.h"
#include "autodd/search/ledger.h"
#include "autodd/search/levels.h"
#include "autodd/search/rollback.h"
#include "common/base/clock.h"

// The share of the run that may go to growing the candidate on purpose, beyond a few tests' worth.
#define EXPLORE_SHARE 0.3
// Reducing a grown candidate ends with the tests that are expected to remove less of it than this.
#define EXCURSION_SHARE 0.005

void search_init(struct search *search, struct oracle *oracle, struct candidate *input,
                 const struct language_setup *setup, const struct strbuf *output) {
    *search = (struct search){
        .started = clock_seconds(),
        .deadline = INFINITY,
        .oracle = oracle,
        .proposer = proposer_create(input, setup),
        .verdicts = {.value_size = sizeof(struct cached_verdict)},
        .lightest = oracle->level_count - 1,
        .next_confirm = clock_seconds() + 2 * oracle->first_seconds,
        .facts_below = SIZE_MAX,
        .activity = "starting",
        // Smaller numbers would bring a hang or a blow-up to the very edge of its bound, each at that bound's
        // cost.
        .goal.tokens_only = oracle->signature.bound > 0,
    };
    beliefs_init(&search->beliefs);

    pool_init(&search->pool, oracle);
    ledger_set_current(search, input, 0);
    version_set(&search->confirmed, input, 0);
    strbuf_add(&search->confirmed_output, strbuf_text(output), output->len);
    proposer_note_failure(search->proposer, input, output);
}

void search_release(struct search *search) {
    ledger_drain(search);
    if (search->pool.busy) // only libclang is left, and it knows no other way to stop
        process_interrupt();
    while (search->pool.busy)
        ledger_free_job(ledger_wait(search));
    rollback_forget_steps(search);
    vec_release(&search->twins);
    vec_release(&search->in_doubt);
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

// What was learnt under one way of testing does not hold under another.
static void set_goal(struct search *search, struct goal goal) {
    int most = goal.own_flags ? 0 : 1;
    if (goal.full_headers || goal.own_flags) {
        search->current.level = search->current.level < most ? search->current.level : most;
        table_clear(&search->verdicts);
        beliefs_forget_edits(&search->beliefs);
    }
    goal.tokens_only = search->goal.tokens_only;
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
            ran_dry = !dispatch_job(search);
        if (ran_dry && !dispatch_awaits_result(search))
            break;
        struct job *job = ledger_wait(search);
        if (job)
            absorb_job(search, job);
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
        absorb_job(search, job);
        ledger_free_job(job);
    }
    return search->state == SEARCH_GOING;
}

void search_choose_level(struct search *search) {
    // The other workers have nothing better to do meanwhile.
    if (search->lightest && search->oracle->worker_count > 1) {
        search->proposal = search->proposal ? search->proposal : proposal_create(search->current.candidate);
        dispatch_facts(search, true);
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
            proposer_note_failure(search->proposer, candidate, &job->output);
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
    proposer_propose(search->proposer, search->current.candidate, STAGE_GROW, ROLE_ANY, &list);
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
