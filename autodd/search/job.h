// Work that runs beside the search, one job to each of the oracle's workers.
#pragma once

#include <pthread.h>

#include "autodd/search/proposer.h"
#include "autodd/testers/local/oracle.h"

enum job_kind {
    JOB_TEST,
    JOB_PROBE,   // whether a candidate that fails does so at a cheaper level too
    JOB_CONFIRM, // with the real command, and the comment that goes in front of a saved result
    JOB_FACTS,   // parse with libclang
};

struct job {
    int references;
    enum job_kind kind;
    struct candidate *candidate;
    bool own_flags; // the candidate's flags replace the command's

    int level;

    // JOB_TEST
    bool cautious;             // a shortcut's success counts only if the real command agrees
    struct proposal *proposal; // of the batch
    struct proposal *assumed_from;
    edit_set batch, assumed; // see struct choice
    bool long_shot;          // not worth finishing once its base is outdated
    bool filler;             // started only because a worker was idle
    bool merging;            // the batch is of proven edits
    size_t generation;
    uint64_t rank; // see struct test

    const char *preamble; // JOB_CONFIRM; set to NULL if the failure shows only without it

    enum verdict verdict;
    bool real; // the real command gave the verdict
    struct strbuf output;
    struct study study;
    int runs;
    double started, seconds;

    struct pool *pool;
    struct worker *worker;
    pthread_t thread;
    bool done;
};

struct pool {
    const struct oracle *oracle;
    struct job **running; // by worker; NULL when idle
    int busy;
    bool probes_only; // other jobs stay in the pool when they finish
    pthread_mutex_t lock;
    pthread_cond_t finished;
};

void pool_init(struct pool *pool, const struct oracle *oracle);
// No job may be running.
void pool_release(struct pool *pool);

static inline bool pool_has_room(const struct pool *pool) {
    return pool->busy < pool->oracle->worker_count;
}

void pool_start(struct pool *pool, struct job *job);
bool pool_has_finished(struct pool *pool);
// Hands back a finished job, or NULL after a moment without one.
struct job *pool_wait(struct pool *pool);

// Whether a test holds an edit of STAGE_OPEN.
bool job_lays_code_bare(const struct job *job);
