#include "autodd/search/job.h"

#include "autodd/model/preamble.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

#define WAIT_NANOSECONDS 50000000
#define FACTS_TIMEOUT 60.0

static enum verdict test_candidate(struct job *job, const struct candidate *candidate, int level) {
    struct test test = {candidate, job->own_flags ? &job->candidate->args : NULL, level, job->rank};
    job->runs++;
    return oracle_test(job->pool->oracle, job->worker, &test, &job->output);
}

static void run_test(struct job *job) {
    job->verdict = test_candidate(job, job->candidate, job->level);
    job->real = job->level == 0;
    if (job->verdict == VERDICT_KEPT && job->cautious && !job->real && job->kind == JOB_TEST) {
        job->verdict = test_candidate(job, job->candidate, 0);
        job->real = true;
    }
}

static void run_confirm(struct job *job) {
    struct candidate *result = candidate_with_preamble(job->candidate, job->preamble);
    job->verdict = test_candidate(job, result, 0);
    job->real = true;
    candidate_release(result);
    // Only a command that is no compiler can take offence at a comment.
    const struct oracle *oracle = job->pool->oracle;
    bool reads_comments = oracle->command.kind == COMMAND_SCRIPT || oracle->command.kind == COMMAND_OTHER ||
                          oracle->signature.pattern || oracle->spec.valid_with;
    if (job->verdict == VERDICT_LOST && job->preamble && reads_comments &&
        (job->verdict = test_candidate(job, job->candidate, 0)) == VERDICT_KEPT)
        job->preamble = NULL;
}

static void run_facts(struct job *job) {
    job->study.timeout = FACTS_TIMEOUT + 10 * job->pool->oracle->first_seconds;
    study_make(&job->study);
}

static void *run_job(void *context) {
    struct job *job = context;
    double start = clock_seconds();
    (job->kind == JOB_FACTS ? run_facts : job->kind == JOB_CONFIRM ? run_confirm : run_test)(job);
    job->seconds = clock_seconds() - start;
    pthread_mutex_lock(&job->pool->lock);
    job->done = true;
    pthread_cond_signal(&job->pool->finished);
    pthread_mutex_unlock(&job->pool->lock);
    return NULL;
}

void pool_init(struct pool *pool, const struct oracle *oracle) {
    *pool = (struct pool){.oracle = oracle,
                          .running = xcalloc((size_t)oracle->worker_count, sizeof *pool->running)};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->finished, NULL);
}

void pool_release(struct pool *pool) {
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->lock);
    free(pool->running);
}

void pool_start(struct pool *pool, struct job *job) {
    int idle = 0;
    while (pool->running[idle])
        idle++;
    pool->running[idle] = job;
    pool->busy++;
    job->pool = pool;
    job->worker = &pool->oracle->workers[idle];
    job->worker->cancelled = false;
    if (pthread_create(&job->thread, NULL, run_job, job) != 0) {
        job->thread = pthread_self();
        run_job(job);
    }
}

bool pool_has_finished(struct pool *pool) {
    bool finished = false;
    pthread_mutex_lock(&pool->lock);
    for (int i = 0; i < pool->oracle->worker_count; i++)
        finished |= pool->running[i] && pool->running[i]->done;
    pthread_mutex_unlock(&pool->lock);
    return finished;
}

// Successes first: they may make the others pointless.
static struct job *take_finished(struct pool *pool) {
    int chosen = -1;
    for (int i = 0; i < pool->oracle->worker_count; i++)
        if (pool->running[i] && pool->running[i]->done &&
            (!pool->probes_only || pool->running[i]->kind == JOB_PROBE) &&
            (chosen < 0 || pool->running[i]->verdict == VERDICT_KEPT))
            chosen = i;
    if (chosen < 0)
        return NULL;
    struct job *job = pool->running[chosen];
    pool->running[chosen] = NULL;
    pool->busy--;
    return job;
}

struct job *pool_wait(struct pool *pool) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WAIT_NANOSECONDS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + WAIT_NANOSECONDS) % 1000000000;
    pthread_mutex_lock(&pool->lock);
    struct job *job = take_finished(pool);
    if (!job) {
        pthread_cond_timedwait(&pool->finished, &pool->lock, &until);
        job = take_finished(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    if (job && !pthread_equal(job->thread, pthread_self()))
        pthread_join(job->thread, NULL);
    return job;
}

bool job_lays_code_bare(const struct job *job) {
    for (size_t i = 0; i < job->batch.len + job->assumed.len; i++)
        if ((i < job->batch.len ? job->batch.items[i] : job->assumed.items[i - job->batch.len])
                ->pass->stage == STAGE_OPEN)
            return true;
    return false;
}
