#include "autodd/testers/local/back_ends.h"

#include <pthread.h>

#include "common/base/alloc.h"
#include "common/base/table.h"

enum { MAX_OUTPUT = 16 << 10 };

struct back_ends {
    pthread_mutex_t lock;
    struct table runs; // of struct observation
};

struct back_ends *back_ends_create(void) {
    struct back_ends *known = xcalloc(1, sizeof *known);
    pthread_mutex_init(&known->lock, NULL);
    known->runs.value_size = sizeof(struct observation);
    return known;
}

void back_ends_free(struct back_ends *known) {
    if (!known)
        return;
    for (size_t i = 0; i < known->runs.count; i++)
        observation_release((struct observation *)known->runs.values + i);
    table_clear(&known->runs);
    pthread_mutex_destroy(&known->lock);
    free(known);
}

bool back_ends_recall(struct back_ends *known, uint64_t ptx, struct observation *observation) {
    pthread_mutex_lock(&known->lock);
    const struct observation *steps = table_find(&known->runs, ptx);
    if (steps)
        observation_add_steps(observation, steps);
    pthread_mutex_unlock(&known->lock);
    return steps;
}

void back_ends_remember(struct back_ends *known, uint64_t ptx, const struct observation *steps) {
    if (!observation_finished(steps) || steps->output.len > MAX_OUTPUT)
        return;
    pthread_mutex_lock(&known->lock);
    if (!table_find(&known->runs, ptx))
        observation_add_steps(table_insert(&known->runs, ptx), steps);
    pthread_mutex_unlock(&known->lock);
}
