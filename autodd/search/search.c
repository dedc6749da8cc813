#include "autodd/search/search.h"

#include <math.h>

#include "autodd/search/absorb.h"
#include "autodd/search/dispatch.h"
#include "autodd/search/ending.h"
#include "autodd/search/ledger.h"
#include "autodd/search/levels.h"
#include "common/base/process.h"

// The share of the run that may go to growing the candidate on purpose, beyond a few tests' worth.
#define EXPLORE_SHARE 0.3
// Reducing a grown candidate ends with the tests that are expected to remove less of it than this.
#define EXCURSION_SHARE 0.005

void search_init(struct search *search, const struct search_plan *plan, struct candidate *input,
                 const struct strbuf *output) {
    *search = (struct search){
        .plan = *plan,
        .status = {.started = plan->started,
                   .deadline = INFINITY,
                   .progress = plan->progress,
                   .trace = plan->trace,
                   .activity = "starting"},
        .ladder = {.lightest = plan->tester->levels - 1},
    };
    history_init(&search->history, input, output, plan->preamble);
    beliefs_init(&search->beliefs);
    // Smaller numbers would bring a hang or a blow-up to the very edge of its bound, each at that bound's
    // cost.
    agenda_init(&search->agenda, input, plan->setup, plan->tester->has_bound);
    pool_init(&search->pool, plan->tester);
    pace_init(&search->pace, plan->tester);
    proposer_note_failure(search->agenda.proposer, input, output);
}

void search_release(struct search *search) {
    ledger_drain_all(search);
    pool_release(&search->pool);
    agenda_release(&search->agenda);
    beliefs_release(&search->beliefs);
    ladder_forget(&search->ladder);
    history_release(&search->history);
}

// What was learnt under one way of testing does not hold under another.
static void set_goal(struct search *search, struct goal goal) {
    int level = search->history.current.level, most = goal.own_flags ? 0 : 1;
    if (goal.full_headers || goal.own_flags) {
        history_set_level(&search->history, search_current(search), level < most ? level : most);
        history_forget_verdicts(&search->history);
        beliefs_forget_edits(&search->beliefs);
    }
    agenda_set_goal(&search->agenda, goal);
}

static bool pursue_goal(struct search *search) {
    while (search_is_going(search)) {
        // Take in every result before proposing again, which each success would make us redo.
        bool ran_dry = false;
        while (!ran_dry && pool_has_room(&search->pool) &&
               (search->agenda.proposal || !pool_has_finished(&search->pool)) && search_is_going(search) &&
               !process_interrupted()) {
            ran_dry = !dispatch_job(search);
            if (ran_dry || pool_is_wide(&search->pool))
                ending_foresee(search, ran_dry);
            ran_dry = ran_dry && !dispatch_pair(search);
        }
        if (ran_dry && !dispatch_awaits_result(search))
            break;
        struct job *job = ledger_wait(search, false);
        if (job)
            absorb_job(search, job);
        job_release(job);
    }
    // If the last confirmation is cut short, the one under way is what saves the work.
    (search->status.state == SEARCH_OUT_OF_TIME ? ledger_wind_down : ledger_drain)(search);
    return search_is_going(search);
}

bool search_run(struct search *search, struct goal goal) {
    set_goal(search, goal);
    return pursue_goal(search);
}

bool search_confirm(struct search *search, bool *confirmed) {
    struct candidate *candidate = search_current(search);
    *confirmed = history_has_confirmed(&search->history, candidate);
    if (!*confirmed) {
        struct job *job = ledger_new_job(search, JOB_CONFIRM, candidate_retain(candidate));

        status_set_activity(&search->status, "confirming");
        absorb_until_finished(search, job);
        // What the real command has passed before needs no rollback, only better luck.
        *confirmed = job_kept(job) || (candidate == search_confirmed(search) && search->history.cautious);
        absorb_job(search, job);
        job_release(job);
    }
    return search_is_going(search);
}

void search_choose_level(struct search *search) {
    // The other workers have nothing better to do meanwhile. A study that all else waits for does better to
    // wait for the level itself, since its trial runs there.
    if (search->ladder.lightest && search->pool.tester->workers > 1 &&
        !proposer_studies_first(search->agenda.proposer))
        dispatch_study(search, true);
    struct job *job = levels_find(search, search_current(search), false);
    history_set_level(&search->history, search_current(search), job ? job->level : 0);
    if (!job) // not even the most faithful shortcut shows this failure
        ladder_give_up(&search->ladder);
    job_release(job);
}

bool search_adopt(struct search *search, struct candidate *candidate, bool unrelated) {
    int level = search->history.current.level;
    bool same = candidate->hash == search_current(search)->hash;
    struct job *job = same        ? NULL
                      : unrelated ? levels_find(search, candidate, true)
                                  : levels_try(search, candidate, level);
    if (job) {
        ledger_set_current(search, candidate, job->level);
        if (unrelated)
            proposer_note_failure(search->agenda.proposer, candidate, &job->outcome.output);
        if (job->real && !search->agenda.goal.excursion)
            ledger_note_real_success(search, job, job->level);
    }
    bool adopted = job || same;
    job_release(job);
    candidate_release(candidate);
    return adopted;
}

bool search_adopt_and_confirm(struct search *search, struct candidate *candidate) {
    struct pool *pool = &search->pool;
    bool confirmed = false;
    if (pool->tester->lanes > 1 && candidate->hash != search_current(search)->hash && pool_has_room(pool))
        pool_rehearse(pool, ledger_new_job(search, JOB_CONFIRM, candidate_retain(candidate)));
    bool holds = search_adopt(search, candidate, true) && (!search_confirm(search, &confirmed) || confirmed);
    pool_end_rehearsals(pool);
    return holds;
}

bool search_resume(struct search *search, struct candidate *candidate) {
    return search_adopt_and_confirm(search, candidate) || !search_is_going(search);
}

void search_start_afresh(struct search *search) {
    beliefs_forget_passes(&search->beliefs);
    pace_study_afresh(&search->pace);
}

void search_expect_ending(struct search *search, struct ending ending) {
    pool_end_rehearsals(&search->pool);
    search->ending = ending;
}

// Makes a tidied candidate current if the real command confirms it. Takes over the reference.
static bool confirm_tidied(struct search *search, struct candidate *tidied) {
    struct job *job = ledger_new_job(search, JOB_CONFIRM, tidied);
    absorb_until_finished(search, job);
    bool confirmed = job_kept(job);
    if (confirmed) {
        ledger_set_current(search, job->candidate, job->level);
        absorb_job(search, job);
    }
    job_release(job);
    return confirmed;
}

// The confirmation takes the place of a test that would run the real command, or would come after it.
static bool adopt_tidied(struct search *search) {
    struct candidate *tidied = ending_tidied(search, search_current(search));
    bool is_real = !search->history.current.level || search->history.cautious ||
                   pool_has_rehearsed_confirmation(&search->pool, tidied);
    if (tidied->hash == search_current(search)->hash || !search_is_going(search))
        return search_adopt(search, tidied, false);
    if (is_real || pool_is_wide(&search->pool))
        ending_rehearse(search, tidied, search->pool.tester->lanes - !is_real);
    return is_real ? confirm_tidied(search, tidied) : search_adopt(search, tidied, false);
}

void search_tidy(struct search *search) {
    struct proposer *proposer = search->agenda.proposer;
    status_set_activity(&search->status, "tidying");
    if (!adopt_tidied(search) &&
        !search_adopt(search, proposer_rename(proposer, search_current(search), search->ending.kept_names),
                      false))
        search_adopt(search, proposer_format(proposer, search_current(search)), false);
}

void search_wrap_up(struct search *search, bool tidies) {
    bool confirmed =
        tidies && confirm_tidied(search, proposer_format(search->agenda.proposer, search_current(search)));
    if (!confirmed)
        search_confirm(search, &confirmed);
}

void search_rest(struct search *search) {
    ledger_drain_all(search);
}

void search_rehearse(struct search *search) {
    ending_rehearse(search, search_current(search), search->pool.tester->lanes);
}

void search_drop_flags(struct search *search) {
    static const struct strlist none;
    struct candidate *flagged = ending_with_flags(search_current(search), search->ending.flags),
                     *bare = ending_with_flags(flagged, &none);
    ledger_set_current(search, flagged, 0);
    candidate_release(flagged);
    history_take_on_trust(&search->history);
    set_goal(search,
             (struct goal){.only = ROLE_FLAGS, .own_flags = true, .singly = pool_is_wide(&search->pool)});
    if (search->pool.rehearsed_flags) // the first of them was without any
        search_adopt(search, candidate_retain(bare), false);
    candidate_release(bare);
    pursue_goal(search);
}

// The likeliest growing edit that was not tried yet, applied; or NULL.
static struct candidate *grow(struct search *search, struct table *tried) {
    struct edit_list list = {0};
    proposer_propose(search->agenda.proposer, search_current(search), STAGE_GROW, ROLE_ANY, &list);
    const struct edit *best = NULL;
    for (size_t i = 0; i < list.edits.len; i++)
        if (!table_find(tried, list.edits.items[i].key) && (!best || list.edits.items[i].prior > best->prior))
            best = &list.edits.items[i];
    struct candidate *grown = NULL;
    if (best) {
        table_insert(tried, best->key);
        status_set_activity(&search->status, best->pass->name);
        grown = candidate_apply(search_current(search), &best, 1, NULL);
    }
    edit_list_release(&list);
    return grown;
}

bool search_explore(struct search *search) {
    struct table tried = {.value_size = 1};
    // Counted in tests and not in seconds, so that the result does not depend on the machine's load.
    double allowance = 100 + EXPLORE_SHARE * (double)search->pool.totals.tests;
    for (struct candidate *grown;
         allowance > 0 && search_is_going(search) && (grown = grow(search, &tried));) {
        struct version before = {candidate_retain(search_current(search)), search->history.current.level};
        size_t tests = search->pool.totals.tests;
        agenda_set_goal(&search->agenda, (struct goal){.excursion = true});
        if (search_adopt(search, grown, false))
            search_run(search, (struct goal){.excursion = true, .least_share = EXCURSION_SHARE});
        agenda_set_goal(&search->agenda, (struct goal){0});
        if (search_current(search)->cost.tokens < before.candidate->cost.tokens) {
            search_run(search, (struct goal){0});
        } else {
            ledger_set_current(search, before.candidate, before.level);
            allowance -= (double)(search->pool.totals.tests - tests);
        }
        candidate_release(before.candidate);
    }
    table_clear(&tried);
    return search_is_going(search);
}
