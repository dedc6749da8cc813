#include "autodd/search/waiting.h"

#include <string.h>

#include "autodd/search/bets.h"

bool waiting_take_twin(struct waiting *waiting, const struct pool *pool, struct job *job) {
    FOR_JOBS (other, pool) {
        if (other->kind == JOB_TEST && other->candidate->hash == job->candidate->hash &&
            other->level == job->level && !other->cancelled && !other->is_pair) {
            vec_push(&waiting->twins, job);
            return true;
        }
    }
    return false;
}

static void give_up(struct job *job, struct beliefs *beliefs) {
    beliefs_set_under_test(beliefs, &job->batch, false);
    job_release(job);
}

void waiting_free_twins(struct waiting *waiting, struct beliefs *beliefs, const struct job *finished) {
    for (size_t i = waiting->twins.len; i-- > 0;) {
        if (waiting->twins.items[i]->candidate->hash != finished->candidate->hash)
            continue;
        give_up(waiting->twins.items[i], beliefs);
        waiting->twins.items[i] = vec_last(&waiting->twins);
        waiting->twins.len--;
    }
}

static bool awaits_merge(const struct pool *pool, const struct beliefs *beliefs, const struct job *job) {
    if (bets_are_open(job))
        return true;
    FOR_JOBS (merge, pool)
        if (merge->merging)
            return beliefs_any_under_test(beliefs, &job->assumed);
    return false;
}

// A merge that does not compile fails at the same moment as the tests that assume it, and their edits, the
// best on offer, must not take the blame.
bool waiting_take_doubt(struct waiting *waiting, const struct pool *pool, struct beliefs *beliefs,
                        struct job *job) {
    if (!awaits_merge(pool, beliefs, job))
        return false;
    beliefs_set_under_test(beliefs, &job->batch, true);
    vec_push(&waiting->in_doubt, job_retain(job));
    return true;
}

struct job *waiting_next_settled(struct waiting *waiting, const struct pool *pool, struct beliefs *beliefs) {
    for (size_t i = 0; i < waiting->in_doubt.len; i++) {
        struct job **place = &waiting->in_doubt.items[i], *job = *place;
        if (awaits_merge(pool, beliefs, job))
            continue;
        memmove(place, place + 1, (--waiting->in_doubt.len - i) * sizeof(struct job *));
        beliefs_set_under_test(beliefs, &job->batch, false);
        return job;
    }
    return NULL;
}

void waiting_clear(struct waiting *waiting, struct beliefs *beliefs) {
    while (waiting->in_doubt.len)
        give_up(vec_pop(&waiting->in_doubt), beliefs);
    vec_release(&waiting->in_doubt);
    vec_release(&waiting->twins);
}
