#include "kernels/cli/suite/suite.h"

#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/process.h"
#include "common/base/progress.h"
#include "common/base/str.h"
#include "kernels/cli/suite/trial.h"
#include "kernels/cli/suite/variants.h"

static const double POLL_SECONDS = 0.02;

struct worker {
    struct suite *suite;
    struct card card;
};

const struct listed_case *job_case(const struct suite *suite, const struct job *job) {
    return &suite->cases.items[job->case_index];
}

const char *job_tuning(const struct suite *suite, const struct job *job) {
    return suite->tunings.items[job->tuning_index];
}

size_t suite_count(const struct suite *suite, enum outcome outcome) {
    size_t count = 0;
    for (size_t i = 0; i < suite->job_count; i++)
        count += suite->jobs[i].outcome == (int)outcome;
    return count;
}

static void report_finished(struct suite *suite, struct progress *progress) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        if (job->reported || job->outcome == OUTCOME_PENDING)
            continue;
        if (progress)
            progress_clear(progress);
        if (suite->report)
            suite->report(suite, job);
        job->reported = true;
    }
    fflush(stdout);
    pthread_mutex_unlock(&lock);
}

void job_finish(struct suite *suite, struct job *job, enum outcome outcome, const char *detail) {
    snprintf(job->detail, sizeof job->detail, "%.*s", (int)sizeof job->detail - 1, detail);
    job->outcome = outcome;
    if (suite->in_process)
        report_finished(suite, NULL);
}

static size_t shared_bytes(const struct suite *suite) {
    return sizeof *suite->shared + suite->job_count * sizeof *suite->jobs;
}

struct suite suite_like(const struct suite *other) {
    struct suite suite = *other;
    suite.cases = (case_list){0};
    suite.tunings = (struct strlist){0};
    suite.shared = NULL;
    return suite;
}

void suite_make_jobs(struct suite *suite) {
    if (!suite->tunings.len)
        strlist_add(&suite->tunings, "");
    suite->job_count = suite->cases.len * suite->tunings.len;
    suite->shared =
        mmap(NULL, shared_bytes(suite), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (suite->shared == MAP_FAILED)
        BUG("no memory for %zu jobs", suite->job_count);
    suite->jobs = (struct job *)(suite->shared + 1);
    for (size_t i = 0; i < suite->job_count; i++) {
        suite->jobs[i].case_index = i / suite->tunings.len;
        suite->jobs[i].tuning_index = i % suite->tunings.len;
    }
}

void suite_release(struct suite *suite) {
    if (suite->shared)
        munmap(suite->shared, shared_bytes(suite));
    suite->shared = NULL;
    case_list_release(&suite->cases);
    strlist_release(&suite->tunings);
}

static void run_one_case(void *context, size_t index) {
    struct worker *worker = context;
    worker->suite->run_case(worker->suite, &worker->card, index);
}

static int work(void *context) {
    enum { KEPT_HEAP = 1 << 30, LARGEST_MMAP_THRESHOLD = 32 << 20 };
    struct worker worker = {.suite = context};
    struct suite *suite = worker.suite;
    // Faulting in fresh pages for every case would cost more than the reference does.
    mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    if (!card_open(&worker.card)) {
        suite->shared->trouble = worker.card.error;
        return EXIT_FAILURE;
    }
    struct gpu gpu;
    struct variants variants;
    struct error *trouble = &suite->shared->trouble;
    snprintf(suite->shared->gpu_name, sizeof suite->shared->gpu_name, "%s", worker.card.name);
    if (!gpu_open(0, &gpu, trouble) || !variants_build(suite, &gpu, &variants, trouble))
        return EXIT_FAILURE;
    free(variants.items);
    parallel_for(suite->cases.len, suite->one_at_a_time ? 1 : suite->threads, run_one_case, &worker);
    return EXIT_SUCCESS;
}

// Whole lines only, until the end, since both streams may lead to one log.
static void pass_on(struct strbuf *text, FILE *stream, bool ended, struct progress *progress) {
    size_t len = text->len;
    while (!ended && len && text->data[len - 1] != '\n')
        len--;
    if (!len)
        return;
    progress_clear(progress);
    fwrite(text->data, 1, len, stream);
    fflush(stream);
    memmove(text->data, text->data + len, text->len - len);
    strbuf_set_len(text, text->len - len);
}

static void show_progress(const struct suite *suite, struct progress *progress) {
    if (!progress_due(progress))
        return;
    const struct shared_state *shared = suite->shared;
    if (shared->variants && shared->compile_seconds == 0)
        progress_update(progress, "%zu of %zu kernels compiled", shared->variants_done, shared->variants);
    else
        progress_update(progress, "%zu of %zu done, %zu failed",
                        suite->job_count - suite_count(suite, OUTCOME_PENDING), suite->job_count,
                        suite_count(suite, OUTCOME_FAILED));
}

// Runs one worker. If it does not get through, says how it ended in `ending`.
static bool supervise(struct suite *suite, struct progress *progress, struct strbuf *ending) {
    struct error error;
    fflush(stdout);
    struct process *child = process_start(&(struct process_spec){.function = work, .context = suite}, &error);
    if (!child) {
        suite->shared->trouble = error;
        return false;
    }
    struct process_result *result = process_result(child);
    bool hung = false;
    for (bool ended = false; !ended && !hung;) {
        ended = process_wait_any(&child, 1, POLL_SECONDS) >= 0;
        pass_on(&result->out, stdout, ended, progress);
        pass_on(&result->err, stderr, ended, progress);
        report_finished(suite, progress);
        show_progress(suite, progress);
        double launched_at = suite->shared->launched_at;
        hung = !ended && launched_at > 0 && clock_seconds() - launched_at > suite->timeout;
    }
    bool ok = !hung && process_succeeded(result);
    const struct job *job = suite->shared->on_gpu;
    if (hung) {
        strbuf_addf(ending, "hung: no end after %g s", suite->timeout);
    } else if (job && result->end == PROCESS_EXITED && result->code == WORKER_FAULTED) {
        strbuf_addf(ending, "fault: %s", job->detail);
    } else if (!ok) {
        strbuf_add_str(ending, "crash: the worker ");
        process_describe_end(result, ending);
    }
    process_free(child);
    return ok;
}

// With `like`, only the jobs of its kernel and tuning: a new context for each would cost a second.
static void abandon_pending(struct suite *suite, const struct job *like, const char *reason) {
    for (struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++)
        if (job->outcome == OUTCOME_PENDING &&
            (!like || (job->tuning_index == like->tuning_index && str_equal(job->kernel, like->kernel))))
            job_finish(suite, job, OUTCOME_NOT_RUN, reason);
}

static void run_in_workers(struct suite *suite) {
    struct shared_state *shared = suite->shared;
    struct progress progress;
    struct strbuf ending = {0};
    progress_init(&progress, suite->quiet ? NULL : stderr);
    for (int faults = 1; !supervise(suite, &progress, &ending) && !shared->trouble.message[0]; faults++) {
        struct job *culprit = shared->on_gpu;
        if (!culprit) {
            abandon_pending(suite, NULL, strbuf_text(&ending));
            break;
        }
        job_finish(suite, culprit, OUTCOME_FAILED, strbuf_text(&ending));
        abandon_pending(suite, culprit, "the same kernel faulted or hung before");
        if (faults >= suite->max_faults)
            abandon_pending(suite, NULL, "stopped after too many faults; see --max-faults");
        if (!suite_count(suite, OUTCOME_PENDING))
            break;
        shared->on_gpu = NULL;
        shared->launched_at = 0;
        strbuf_release(&ending);
    }
    strbuf_release(&ending);
    progress_clear(&progress);
}

bool suite_run(struct suite *suite, struct error *error) {
    double start = clock_seconds();
    suite_make_jobs(suite);
    if (suite->in_process)
        work(suite);
    else
        run_in_workers(suite);
    const char *trouble = suite->shared->trouble.message;
    bool ran = !trouble[0] || suite_count(suite, OUTCOME_PENDING) < suite->job_count;
    for (struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        job->reported |= !ran;
        if (job->outcome == OUTCOME_PENDING)
            job_finish(suite, job, ran ? OUTCOME_NOT_RUN : OUTCOME_SKIPPED, trouble);
    }
    report_finished(suite, NULL);
    suite->seconds = clock_seconds() - start;
    return ran || error_set(error, "%s", trouble);
}
