// Tests that are not with the tester, and wait on another that is. Their edits count as under test.
#pragma once

#include "autodd/search/pool.h"

struct waiting {
    VEC(struct job *) twins;    // for a running test of the same text
    VEC(struct job *) in_doubt; // they failed, perhaps for assuming a merge that is still under test
};

// Takes the job over if the pool is testing the same.
bool waiting_take_twin(struct waiting *waiting, const struct pool *pool, struct job *job);
// The edits of a finished job's twins are on offer again, and will find the verdict cached.
void waiting_free_twins(struct waiting *waiting, struct beliefs *beliefs, const struct job *finished);

// Retains a failed job if its verdict has to wait for a merge's.
bool waiting_take_doubt(struct waiting *waiting, const struct pool *pool, struct beliefs *beliefs,
                        struct job *job);
// Hands back the oldest such job that need wait no longer, or NULL.
struct job *waiting_next_settled(struct waiting *waiting, const struct pool *pool, struct beliefs *beliefs);

// When the pool holds no tests.
void waiting_clear(struct waiting *waiting, struct beliefs *beliefs);
