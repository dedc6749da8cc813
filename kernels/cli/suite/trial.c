#include "kernels/cli/suite/trial.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "kernels/cli/subject/subject.h"
#include "kernels/cli/suite/autograd.h"
#include "kernels/cli/suite/save.h"

enum { MAX_SAVED_FAILURES = 5 };
// A plan may compile, so it gets this many times a run's time.
enum { PLAN_PATIENCE = 60 };

static void take_card(struct turn *turn) {
    struct suite *suite = turn->trial->suite;
    pthread_mutex_lock(&turn->trial->card->lock);
    card_enter(turn->trial->card);
    turn->job->is_large = turn->trial->work.sampled;
    suite->shared->on_gpu = turn->job;
    turn->started = clock_seconds();
    suite->shared->hung_at = turn->started + PLAN_PATIENCE * suite->timeout;
}

// A lost context of this process is reported by its supervisor.
static void end_worker(struct turn *turn) {
    struct suite *suite = turn->trial->suite;
    const char *message = turn->trial->card->error.message;
    snprintf(turn->job->detail, sizeof turn->job->detail, "%.1000s", message);
    if (suite->in_process)
        job_fail(suite, turn->job, FAILURE_CRASH, message);
    fflush(stdout);
    _exit(suite->in_process ? EXIT_FAILURE : WORKER_FAULTED);
}

// Whatever went wrong with the card becomes the turn's error.
static void leave_card(struct turn *turn) {
    struct suite *suite = turn->trial->suite;
    struct card *card = turn->trial->card;
    card_wait(card);
    if (card->out_of_memory) {
        turn->failure = FAILURE_NONE;
        error_set(&turn->error, "the GPU has too little memory");
    } else if (card->failed && !subject_of(suite)->kind->take_card) {
        end_worker(turn);
    } else if (card->failed) {
        turn->failure = card->hung ? FAILURE_HANG : FAILURE_CRASH;
        turn->error = card->error;
    }
    card_forgive(card);
    subject_of(suite)->kind->drop_plan(turn);
    turn->job->seconds = clock_seconds() - turn->started;
    suite->shared->hung_at = 0;
    suite->shared->on_gpu = NULL;
    pthread_mutex_unlock(&card->lock);
}

static void finish_with_error(const struct turn *turn, struct job *job) {
    if (turn->failure)
        job_fail(turn->trial->suite, job, turn->failure, turn->error.message);
    else
        job_finish(turn->trial->suite, job, OUTCOME_SKIPPED, turn->error.message);
}

void turn_show_life(const struct turn *turn) {
    const struct suite *suite = turn->trial->suite;
    suite->shared->hung_at = clock_seconds() + job_patience(suite, turn->job);
}

bool turn_accept(struct turn *turn, kerf_status status) {
    const struct regex *skipped = subject_of(turn->trial->suite)->skipped_errors;
    if (status != KERF_OK && status != KERF_UNSUPPORTED &&
        !(skipped && regex_matches(skipped, turn->error.message)))
        turn->failure = FAILURE_ERROR;
    return status == KERF_OK;
}

bool turn_run(struct turn *turn, const struct instance *instance, struct CUstream_st *stream) {
    const struct suite *suite = turn->trial->suite;
    if (turn->trial->card->failed)
        return false;
    if (turn_accept(turn, subject_of(suite)->kind->run(turn, instance, stream)))
        return true;
    // Kerf promises to run what it has planned.
    turn->failure = suite->subject ? turn->failure : FAILURE_ERROR;
    return false;
}

void turn_observe(struct turn *turn, const struct instance *instance, struct observed *observed) {
    if (!turn->trial->card->failed && !turn->error.message[0])
        instance_observe(instance, trial_expected(turn->trial), observed);
}

// If there is no plan, the turn is over and has an error.
static bool begin_with(struct turn *turn, kerf_attn_problem problem) {
    take_card(turn);
    bool ok = turn_accept(turn, subject_of(turn->trial->suite)->kind->plan(turn, &problem));
    if (ok)
        turn_show_life(turn);
    else
        leave_card(turn);
    return ok;
}

bool turn_begin(struct turn *turn, struct trial *trial, struct job *job) {
    *turn = (struct turn){.trial = trial, .job = job};
    kerf_attn_problem problem = trial->work.shape.problem;
    char *tuning = join_tunings(trial->work.words->tuning, job_tuning(trial->suite, job));
    problem.tuning = tuning[0] ? tuning : NULL;
    bool ok = begin_with(turn, problem);
    if (!ok)
        finish_with_error(turn, job);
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
    leave_card(turn);
    for (size_t i = 0; i < count; i++) {
        if (!turn->error.message[0] && !turn->failure &&
            !judge_run(&trial->work, &trial->expected, &observed[i], &diagnosis, &turn->job->verdict)) {
            turn->failure = observed[i].damage[0] ? FAILURE_STRAY_WRITE : FAILURE_WRONG;
            save_failure(turn, &observed[i], &diagnosis);
        }
        observed_release(&observed[i]);
    }
    if (turn->error.message[0])
        finish_with_error(turn, turn->job);
    else if (turn->failure)
        job_fail(trial->suite, turn->job, turn->failure, strbuf_text(&diagnosis));
    else
        job_finish(trial->suite, turn->job, OUTCOME_PASSED, "");
    strbuf_release(&diagnosis);
}

static struct job *first_pending(const struct trial *trial) {
    for (size_t i = 0; i < trial->suite->tunings.len; i++)
        if (trial->jobs[i].outcome == OUTCOME_PENDING)
            return &trial->jobs[i];
    return NULL;
}

static bool skip_pending(struct trial *trial, const char *reason) {
    for (struct job *job; (job = first_pending(trial));)
        job_finish(trial->suite, job, OUTCOME_SKIPPED, reason);
    return false;
}

// A large backward case takes out and lse from the forward kernel, as the reference would need minutes.
static bool run_forward_kernel(struct trial *trial) {
    struct turn turn = {.trial = trial, .job = first_pending(trial)};
    if (begin_with(&turn, forward_problem_of(trial->work.shape.problem))) {
        struct instance instance;
        turn_place(&turn, &instance, 1, 0);
        instance.args.dout.data = NULL;
        instance.args.dsinks = NULL;
        turn_run(&turn, &instance, trial->card->streams[0]);
        instance_fetch(&instance, trial->work.args.out.data);
        instance_fetch(&instance, trial->work.args.lse);
        instance_release(&instance);
        leave_card(&turn);
    }
    for (struct job *job; turn.error.message[0] && (job = first_pending(trial));)
        finish_with_error(&turn, job);
    return !turn.error.message[0];
}

static int reference_threads(const struct trial *trial) {
    return trial->work.sampled || trial->suite->cases.len == 1 ? trial->suite->threads : 1;
}

const struct expected *trial_expected(struct trial *trial) {
    if (trial->expected.count)
        return &trial->expected;
    bool by_autograd = trial->words.backward && subject_of(trial->suite)->uses_autograd;
    (by_autograd ? expected_init_for_autograd : expected_init)(&trial->expected, &trial->work,
                                                               reference_threads(trial));
    conventions_adapt_expected(&trial->suite->conventions, &trial->expected);
    return &trial->expected;
}

// Makes the data. False if no job of the case is left to run.
static bool trial_prepare(struct trial *trial, bool sample) {
    const struct subject *subject = subject_of(trial->suite);
    struct workload *work = &trial->work;
    struct error error;
    if (!workload_init(work, &trial->words, sample, &error))
        return skip_pending(trial, error.message);
    const char *obstacle = subject_obstacle(subject, work);
    if (obstacle)
        return skip_pending(trial, obstacle);
    // Nobody puts new queries at the start of a cache.
    work->input.top_left = trial->suite->conventions.choices[CONVENTION_CAUSAL_CORNER] == CORNER_TOP_LEFT &&
                           !(work->shape.problem.features & KERF_ATTN_CACHE);
    if (trial->words.backward && !subject->uses_autograd) {
        if (!work->sampled)
            workload_run_reference_forward(work, reference_threads(trial));
        else if (!run_forward_kernel(trial))
            return false;
    }
    // Other threads wait for a card that they share.
    if (!subject->kind->take_card)
        trial_expected(trial);
    return true;
}

void trial_run(struct suite *suite, struct card *card, size_t case_index, bool sample,
               void (*run_job)(struct trial *trial, struct job *job)) {
    struct trial trial = {
        .suite = suite, .card = card, .jobs = suite->jobs + case_index * suite->tunings.len};
    trial.words = conventions_adapt_case(&suite->conventions, suite->cases.items[case_index].words);
    if (first_pending(&trial) && trial_prepare(&trial, sample))
        for (struct job *job; (job = first_pending(&trial));)
            run_job(&trial, job);
    expected_release(&trial.expected);
    workload_release(&trial.work);
}
