#include "kernels/cli/suite/trial.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "kernels/cli/suite/save.h"

enum { MAX_SAVED_FAILURES = 5 };

static pthread_mutex_t gpu_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_gpu(struct turn *turn) {
    pthread_mutex_lock(&gpu_lock);
    card_enter(turn->trial->card);
    turn->trial->suite->shared->on_gpu = turn->job;
    turn->started = clock_seconds();
}

// Returns whether the GPU had the memory. A lost context is reported by the supervisor.
static bool leave_gpu(struct turn *turn) {
    struct suite *suite = turn->trial->suite;
    struct card *card = turn->trial->card;
    card_wait(card);
    if (card->failed && !card->out_of_memory) {
        snprintf(turn->job->detail, sizeof turn->job->detail, "%.1000s", card->error.message);
        if (suite->in_process)
            job_finish(suite, turn->job, OUTCOME_FAILED, card->error.message);
        fflush(stdout);
        _exit(suite->in_process ? EXIT_FAILURE : WORKER_FAULTED);
    }
    bool had_memory = !card->out_of_memory;
    card_forgive(card);
    kerf_attn_plan_destroy(turn->plan);
    turn->job->seconds = clock_seconds() - turn->started;
    suite->shared->launched_at = 0;
    suite->shared->on_gpu = NULL;
    pthread_mutex_unlock(&gpu_lock);
    return had_memory;
}

void turn_show_life(const struct turn *turn) {
    turn->trial->suite->shared->launched_at = clock_seconds();
}

static bool begin_with(struct turn *turn, kerf_attn_problem problem) {
    struct suite *suite = turn->trial->suite;
    take_gpu(turn);
    kerf_status status = kerf_attn_plan_create(&problem, &turn->plan);
    if (status == KERF_OK)
        status = kerf_attn_workspace_size(turn->plan, &turn->workspace_bytes);
    if (status == KERF_OK) {
        snprintf(turn->job->kernel, sizeof turn->job->kernel, "%s", kerf_attn_plan_kernel_name(turn->plan));
        turn_show_life(turn);
        return true;
    }
    error_set(&turn->error, "%s", kerf_last_error());
    leave_gpu(turn);
    job_finish(suite, turn->job, status == KERF_UNSUPPORTED ? OUTCOME_SKIPPED : OUTCOME_FAILED,
               turn->error.message);
    return false;
}

bool turn_begin(struct turn *turn, struct trial *trial, struct job *job) {
    *turn = (struct turn){.trial = trial, .job = job};
    kerf_attn_problem problem = trial->work.shape.problem;
    char *tuning = join_tunings(trial->work.words->tuning, job_tuning(trial->suite, job));
    problem.tuning = tuning[0] ? tuning : NULL;
    bool ok = begin_with(turn, problem);
    free(tuning);
    return ok;
}

char *turn_place(struct turn *turn, struct instance *instances, size_t count, size_t extra) {
    struct trial *trial = turn->trial;
    size_t each = trial->suite->in_process ? 0 : instance_bytes(&trial->work, turn->workspace_bytes);
    char *arena = card_arena(trial->card, extra + count * each);
    for (size_t i = 0; i < count; i++) {
        char *memory = arena && each ? arena + extra + i * each : NULL;
        instance_init(&instances[i], trial->card, &trial->work, turn->workspace_bytes, memory);
        if (!trial->card->failed)
            instance_reset(&instances[i]);
    }
    return arena;
}

static void save_failure(const struct turn *turn, const struct observed *observed, struct strbuf *diagnosis) {
    struct trial *trial = turn->trial;
    struct suite *suite = trial->suite;
    if (!suite->save_dir || atomic_fetch_add(&suite->shared->saved, 1) >= MAX_SAVED_FAILURES)
        return;
    char *title = xformat("%s %s", job_case(suite, turn->job)->text, job_tuning(suite, turn->job));
    char *dir = xformat("%s/%08x", suite->save_dir, (unsigned)XXH3_64bits(title, strlen(title)));
    struct error error;
    if (save_tensors(dir, &trial->work, &trial->expected, observed, &error))
        strbuf_addf(diagnosis, "tensors: %s\n", dir);
    else
        strbuf_addf(diagnosis, "tensors not saved: %s\n", error.message);
    free(dir);
    free(title);
}

void turn_end(struct turn *turn, struct observed *observed, size_t count) {
    struct trial *trial = turn->trial;
    struct strbuf diagnosis = {0};
    bool had_memory = leave_gpu(turn), ok = !turn->error.message[0];
    strbuf_add_str(&diagnosis, turn->error.message);
    for (size_t i = 0; i < count; i++) {
        if (had_memory && ok) {
            ok = judge_run(&trial->work, &trial->expected, &observed[i], &diagnosis, &turn->job->error_share);
            if (!ok)
                save_failure(turn, &observed[i], &diagnosis);
        }
        observed_release(&observed[i]);
    }
    if (had_memory)
        job_finish(trial->suite, turn->job, ok ? OUTCOME_PASSED : OUTCOME_FAILED, strbuf_text(&diagnosis));
    else
        job_finish(trial->suite, turn->job, OUTCOME_SKIPPED, "the GPU has too little memory");
    strbuf_release(&diagnosis);
}

static struct job *first_pending(const struct trial *trial) {
    for (size_t i = 0; i < trial->suite->tunings.len; i++)
        if (trial->jobs[i].outcome == OUTCOME_PENDING)
            return &trial->jobs[i];
    return NULL;
}

static void finish_pending(struct trial *trial, enum outcome outcome, const char *detail) {
    for (struct job *job; (job = first_pending(trial));)
        job_finish(trial->suite, job, outcome, detail);
}

// A large backward case takes out and lse from the forward kernel, as the reference would need minutes.
static bool run_forward_kernel(struct trial *trial) {
    struct turn turn = {.trial = trial, .job = first_pending(trial)};
    struct instance instance;
    if (!begin_with(&turn, forward_problem_of(trial->work.shape.problem))) {
        finish_pending(trial, turn.job->outcome, turn.error.message);
        return false;
    }
    turn_place(&turn, &instance, 1, 0);
    instance.args.dout.data = NULL;
    instance.args.dsinks = NULL;
    bool ok = instance_run(&instance, turn.plan, trial->card->streams[0], &turn.error);
    instance_fetch(&instance, trial->work.args.out.data);
    instance_fetch(&instance, trial->work.args.lse);
    instance_release(&instance);
    bool had_memory = leave_gpu(&turn);
    if (!ok)
        finish_pending(trial, had_memory ? OUTCOME_FAILED : OUTCOME_SKIPPED, turn.error.message);
    return ok;
}

// Makes the data and the reference. False if no job of the case is left to run.
static bool trial_init(struct trial *trial, struct suite *suite, struct card *card, size_t case_index,
                       bool sample) {
    *trial =
        (struct trial){.suite = suite, .card = card, .jobs = suite->jobs + case_index * suite->tunings.len};
    struct workload *work = &trial->work;
    struct error error;
    if (!first_pending(trial))
        return false;
    if (!workload_init(work, &suite->cases.items[case_index].words, sample, &error)) {
        finish_pending(trial, OUTCOME_SKIPPED, error.message);
        return false;
    }
    int threads = work->sampled || suite->cases.len == 1 ? suite->threads : 1;
    if (work->words->backward && !work->sampled)
        workload_run_reference_forward(work, threads);
    if (work->words->backward && work->sampled && !run_forward_kernel(trial)) {
        workload_release(work);
        return false;
    }
    expected_init(&trial->expected, work, threads);
    return true;
}

void trial_run(struct suite *suite, struct card *card, size_t case_index, bool sample,
               void (*run_job)(struct trial *trial, struct job *job)) {
    struct trial trial;
    if (!trial_init(&trial, suite, card, case_index, sample))
        return;
    for (size_t i = 0; i < suite->tunings.len; i++)
        if (trial.jobs[i].outcome == OUTCOME_PENDING)
            run_job(&trial, &trial.jobs[i]);
    expected_release(&trial.expected);
    workload_release(&trial.work);
}
