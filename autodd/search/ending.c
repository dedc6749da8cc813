#include "autodd/search/ending.h"

#include "autodd/search/ledger.h"

// Of so few flags, every choice is rehearsed.
enum { FEW_FLAGS = 4 };

struct candidate *ending_tidied(struct search *search, struct candidate *candidate) {
    struct proposer *proposer = search->agenda.proposer;
    struct candidate *renamed = proposer_rename(proposer, candidate, search->ending.kept_names),
                     *tidied = proposer_format(proposer, renamed);
    candidate_release(renamed);
    return tidied;
}

struct candidate *ending_with_flags(const struct candidate *candidate, const struct strlist *flags) {
    struct candidate *flagged = candidate_create();
    for (size_t i = 0; i < candidate->files.len; i++)
        candidate_share_file(flagged, candidate->files.items[i]);
    for (size_t i = 0; i < flags->len; i++)
        candidate_add_arg(flagged, flags->items[i]);
    return flagged;
}

// The choices begin with no flag at all. Of many flags, the others leave out one or keep one.
static size_t count_choices(size_t flags) {
    return flags <= FEW_FLAGS ? ((size_t)1 << flags) - 1 : 2 * flags + 1;
}

static bool is_chosen(size_t choice, size_t flag, size_t flags) {
    if (flags <= FEW_FLAGS)
        return choice >> flag & 1;
    return choice > flags ? flag == choice - flags - 1 : choice && flag != choice - 1;
}

static struct job *new_flags_test(struct search *search, struct candidate *last, size_t choice) {
    const struct strlist *flags = search->ending.flags;
    struct strlist chosen = {0};
    for (size_t i = 0; i < flags->len; i++)
        if (is_chosen(choice, i, flags->len))
            strlist_add(&chosen, flags->items[i]);
    struct job *job = ledger_new_job(search, JOB_TEST, ending_with_flags(last, &chosen));
    job->level = 0;
    job->own_flags = true;
    strlist_release(&chosen);
    return job;
}

void ending_rehearse(struct search *search, struct candidate *last, int workers) {
    struct pool *pool = &search->pool;
    if (pool->rehearsed != last->hash && pool_has_room(pool)) {
        pool_begin_rehearsals(pool, last);
        if (!history_has_confirmed(&search->history, last))
            pool_rehearse(pool, ledger_new_job(search, JOB_CONFIRM, candidate_retain(last)));
    }
    while (search->ending.flags && pool->rehearsed_flags < count_choices(search->ending.flags->len) &&
           pool_count_rehearsing(pool) < workers && pool_has_room(pool))
        pool_rehearse(pool, new_flags_test(search, last, pool->rehearsed_flags));
}

struct job *ending_best_merge(const struct pool *pool) {
    struct job *best = NULL;
    FOR_JOBS (job, pool)
        if (job->merging && !job->parent && !job->cancelled &&
            (!best || cost_less(job->candidate->cost, best->candidate->cost)))
            best = job;
    return best;
}

struct proposal *ending_last_proposal(const struct search *search, const struct job *merge) {
    const struct agenda *agenda = &search->agenda;
    if (agenda->goal.only || agenda->goal.least_share)
        return NULL;
    struct proposal *proposal = merge ? agenda->ahead : agenda->proposal;
    const struct candidate *last = merge ? merge->candidate : search_current(search);
    return proposal && proposal->opened > STAGE_LAST && proposal->base->hash == last->hash ? proposal : NULL;
}

void ending_foresee(struct search *search, bool ran_dry) {
    // The rest are for the tests that may yet move the search on.
    int workers = (search->pool.tester->lanes + 2) / 4;
    if (!workers || !pool_has_room(&search->pool))
        return;
    const struct job *merge = ending_best_merge(&search->pool);
    if (merge && (!ran_dry || search->plan.setup->runs))
        return;
    if (search->ending.is_untidied) {
        if (pool_is_wide(&search->pool))
            ending_rehearse(search, merge ? merge->candidate : search_current(search), workers);
        return;
    }
    struct proposal *last = ending_last_proposal(search, merge);
    if (!last || !search->ending.kept_names)
        return;
    if (!last->tidied)
        last->tidied = ending_tidied(search, last->base);
    ending_rehearse(search, last->tidied, workers);
}
