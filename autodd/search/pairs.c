#include "autodd/search/pairs.h"

#include <math.h>

#include "autodd/search/absorb.h"
#include "autodd/search/ledger.h"
#include "common/base/alloc.h"

// Tests for each worker. The first are made in any case, and the others only while the ending is rehearsed.
#define LEAST_ROUNDS 0.75
#define MOST_ROUNDS 4.0

// A larger candidate has too many pairs.
enum { MOST_TOKENS = 500 };

struct single {
    const struct edit *edit;
    size_t tokens; // that it leaves
};

struct pair {
    struct single singles[2];
    double promise;
};

struct pairs {
    struct search *search;
    struct edit_list edits;
    VEC(struct pair) left; // the most promising comes last
    struct table seen;     // hashes of candidates
    size_t started;
};

static bool is_new(struct pairs *pairs, const struct candidate *candidate) {
    bool *was_seen = table_insert(&pairs->seen, candidate->hash), is_first = !*was_seen;
    *was_seen = true;
    return is_first;
}

static int by_promise(const void *left, const void *right) {
    double a = ((const struct pair *)left)->promise, b = ((const struct pair *)right)->promise;
    return (a > b) - (a < b);
}

// What is left by now is mostly needed, so the less an edit takes, the better.
static double promise_of(struct single single, const struct candidate *base) {
    return single.edit->prior * pow(fmin((double)single.tokens / (double)base->tokens, 1), 8);
}

static void list_pairs(struct pairs *pairs) {
    struct candidate *base = search_current(pairs->search);
    for (enum pass_stage stage = STAGE_COARSE; stage < STAGE_COUNT; stage++)
        if (stage != STAGE_LAST)
            proposer_propose(pairs->search->agenda.proposer, base, stage, ROLE_ANY, &pairs->edits);
    VEC(struct single) singles = {0};
    for (size_t i = 0; i < pairs->edits.edits.len; i++) {
        const struct edit *edit = &pairs->edits.edits.items[i];
        struct candidate *edited = candidate_apply(base, &edit, 1, NULL);
        if ((edited->tokens < base->tokens || edit->pass->stage == STAGE_GROW) && is_new(pairs, edited))
            vec_push(&singles, (struct single){edit, edited->tokens});
        candidate_release(edited);
    }
    for (const struct single *one = singles.items; one < singles.items + singles.len; one++)
        for (const struct single *other = singles.items; other < one; other++)
            vec_push(&pairs->left,
                     (struct pair){{*one, *other}, promise_of(*one, base) * promise_of(*other, base)});
    vec_sort(&pairs->left, by_promise);
    vec_release(&singles);
}

static bool may_start(const struct pairs *pairs) {
    const struct pool *pool = &pairs->search->pool;
    double rounds = pool_count_rehearsing(pool) ? MOST_ROUNDS : LEAST_ROUNDS;
    return pairs->left.len && pool_has_room(pool) && (double)pairs->started < rounds * pool->tester->lanes;
}

static void start_next(struct pairs *pairs) {
    struct search *search = pairs->search;
    struct pair pair = vec_pop(&pairs->left);
    const struct edit *edits[] = {pair.singles[0].edit, pair.singles[1].edit};
    struct candidate *edited = candidate_apply(search_current(search), edits, COUNT_OF(edits), NULL);
    if (edited->tokens < search_current(search)->tokens && is_new(pairs, edited) &&
        !history_verdict(&search->history, edited, 0)) {
        pool_start(&search->pool, ledger_new_job(search, JOB_TEST, candidate_retain(edited)));
        pairs->started++;
    }
    candidate_release(edited);
}

// Returns whether it has kept the failure.
static bool take_in(struct search *search, struct job *job) {
    if (job->kind != JOB_TEST) {
        absorb_job(search, job);
        return false;
    }
    status_trace(&search->status, pool_now(&search->pool), job);
    if (job->outcome.verdict == VERDICT_LOST)
        history_note_verdict(&search->history, job);
    if (!job_kept(job))
        return false;
    ledger_set_current(search, job->candidate, job->level);
    if (job->real)
        ledger_note_real_success(search, job, job->level);
    else
        history_note_step(&search->history);
    pool_begin_rehearsals(&search->pool, 0);
    return true;
}

bool pairs_try(struct search *search) {
    // A test of a hang or a program costs too much.
    if (!pool_is_wide(&search->pool) || search->pool.tester->has_bound || search->plan.setup->runs ||
        search_current(search)->tokens > MOST_TOKENS)
        return false;
    struct pairs pairs = {search, .seen.value_size = 1};
    status_set_activity(&search->status, "pairs of edits");
    list_pairs(&pairs);
    bool found = false;
    while (!found && search_is_going(search)) {
        while (may_start(&pairs))
            start_next(&pairs);
        if (!pool_holds(&search->pool, JOB_TEST))
            break;
        struct job *job = ledger_wait(search, false);
        found = job && take_in(search, job);
        job_release(job);
    }
    ledger_drain(search);
    edit_list_release(&pairs.edits);
    vec_release(&pairs.left);
    table_clear(&pairs.seen);
    return found;
}
