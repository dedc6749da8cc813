#include "kernels/cli/suite/suite.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "kernels/cli/subject/subject.h"
#include "kernels/cli/suite/order.h"

static const double POLL_SECONDS = 0.02;

struct worker {
    struct suite *suite;
    struct card card;
    size_t *order; // of the cases, or NULL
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

static void show_progress(struct suite *suite) {
    struct progress *progress = &suite->progress;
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

static void report_finished(struct suite *suite) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        if (job->reported || job->outcome == OUTCOME_PENDING)
            continue;
        if (suite->report) {
            progress_clear(&suite->progress);
            suite->report(suite, job);
        }
        job->reported = true;
    }
    fflush(stdout);
    show_progress(suite);
    pthread_mutex_unlock(&lock);
}

// A subject with processes of its own survives its kernels' faults by itself.
static bool needs_worker(const struct suite *suite) {
    return !suite->in_process && !subject_of(suite)->kind->take_card;
}

void job_finish(struct suite *suite, struct job *job, enum outcome outcome, const char *detail) {
    snprintf(job->detail, sizeof job->detail, "%.*s", (int)sizeof job->detail - 1, detail);
    job->outcome = outcome;
    if (!needs_worker(suite))
        report_finished(suite);
}

void job_fail(struct suite *suite, struct job *job, enum failure failure, const char *detail) {
    job->failure = failure;
    suite->shared->failures++;
    suite->shared->faults += failure == FAILURE_CRASH || failure == FAILURE_HANG;
    suite->shared->hangs += failure == FAILURE_HANG;
    job_finish(suite, job, OUTCOME_FAILED, detail);
}

double job_patience(const struct suite *suite, const struct job *job) {
    enum { MANY_HANGS = 3, FACTOR = 5 };
    // Another kernel may be far slower than ours, or may hang in hundreds of cases.
    if (job->is_large)
        return suite->subject ? FACTOR * suite->timeout : suite->timeout;
    bool expects_hangs = suite->expects_hangs || (suite->subject && suite->shared->hangs >= MANY_HANGS);
    return expects_hangs ? fmax(suite->timeout / FACTOR, fmin(suite->timeout, 1)) : suite->timeout;
}

// Why no more jobs should start, or NULL.
static const char *reason_to_stop(const struct suite *suite) {
    if (suite->max_faults && suite->shared->faults >= suite->max_faults)
        return "stopped after too many faults; see --max-faults";
    if (suite->max_failures && suite->shared->failures >= suite->max_failures)
        return "stopped after too many failures; see --max-failures";
    return suite->deadline > 0 && clock_seconds() > suite->deadline ? "the time was up" : NULL;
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

static void run_one_case(void *context, size_t turn) {
    struct worker *worker = context;
    struct suite *suite = worker->suite;
    struct subject *subject = subject_of(suite);
    size_t index = worker->order ? worker->order[turn] : turn;
    if (reason_to_stop(suite))
        return;
    struct card *card = subject->kind->take_card ? subject->kind->take_card(subject) : &worker->card;
    suite->run_case(suite, card, index);
    if (subject->kind->take_card)
        subject->kind->return_card(subject, card);
}

static int work(void *context) {
    enum { KEPT_HEAP = 1 << 30, LARGEST_MMAP_THRESHOLD = 32 << 20 };
    struct worker worker = {.suite = context};
    struct suite *suite = worker.suite;
    struct subject *subject = subject_of(suite);
    // Faulting in fresh pages for every case would cost more than the reference does.
    mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    if (!subject->kind->prepare(suite, &worker.card, &suite->shared->trouble))
        return EXIT_FAILURE;
    snprintf(suite->shared->gpu_name, sizeof suite->shared->gpu_name, "%s", worker.card.name);
    int threads = subject->cards ? subject->cards : suite->threads;
    worker.order = suite->subject && !suite->keeps_order ? order_for_early_failures(&suite->cases) : NULL;
    parallel_for(suite->cases.len, suite->one_at_a_time ? 1 : threads, run_one_case, &worker);
    free(worker.order);
    if (suite->in_process)
        card_free_arena(&worker.card);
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

// Runs one worker. If it does not get through, says how it ended in `ending`.
static enum failure supervise(struct suite *suite, struct strbuf *ending) {
    struct error error;
    fflush(stdout);
    struct process *child = process_start(&(struct process_spec){.function = work, .context = suite}, &error);
    if (!child) {
        suite->shared->trouble = error;
        return FAILURE_ERROR;
    }
    struct process_result *result = process_result(child);
    bool hung = false;
    for (bool ended = false; !ended && !hung;) {
        ended = process_wait_any(&child, 1, POLL_SECONDS) >= 0;
        if (suite->hides_output) {
            strbuf_release(&result->out);
            strbuf_release(&result->err);
        }
        pass_on(&result->out, suite->quiet ? stderr : stdout, ended, &suite->progress);
        pass_on(&result->err, stderr, ended, &suite->progress);
        report_finished(suite);
        double hung_at = suite->shared->hung_at;
        hung = !ended && hung_at > 0 && clock_seconds() > hung_at;
    }
    bool ok = !hung && process_succeeded(result);
    const struct job *job = suite->shared->on_gpu;
    if (hung) {
        strbuf_addf(ending, "hung: no end after %g s", job ? job_patience(suite, job) : suite->timeout);
    } else if (job && result->end == PROCESS_EXITED && result->code == WORKER_FAULTED) {
        strbuf_addf(ending, "fault: %s", job->detail);
    } else if (!ok) {
        strbuf_add_str(ending, "crash: the worker ");
        process_describe_end(result, ending);
    }
    process_free(child);
    return ok ? FAILURE_NONE : hung ? FAILURE_HANG : FAILURE_CRASH;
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
    struct strbuf ending = {0};
    for (enum failure failure; (failure = supervise(suite, &ending)) && !shared->trouble.message[0];) {
        struct job *culprit = shared->on_gpu;
        if (!culprit) {
            abandon_pending(suite, NULL, strbuf_text(&ending));
            break;
        }
        job_fail(suite, culprit, failure, strbuf_text(&ending));
        if (suite->spares_faulty_kernels)
            abandon_pending(suite, culprit, "the same kernel faulted or hung before");
        if (reason_to_stop(suite) || !suite_count(suite, OUTCOME_PENDING))
            break;
        shared->on_gpu = NULL;
        shared->hung_at = 0;
        strbuf_release(&ending);
    }
    strbuf_release(&ending);
}

bool suite_run(struct suite *suite, struct error *error) {
    double start = clock_seconds();
    suite_make_jobs(suite);
    progress_init(&suite->progress, suite->quiet || suite->in_process ? NULL : stderr);
    if (needs_worker(suite))
        run_in_workers(suite);
    else
        work(suite);
    progress_clear(&suite->progress);
    progress_init(&suite->progress, NULL);
    const char *trouble = suite->shared->trouble.message;
    if (!trouble[0] && reason_to_stop(suite))
        abandon_pending(suite, NULL, reason_to_stop(suite));
    bool ran = !trouble[0] || suite_count(suite, OUTCOME_PENDING) < suite->job_count;
    for (struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        job->reported |= !ran;
        if (job->outcome == OUTCOME_PENDING)
            job_finish(suite, job, ran ? OUTCOME_NOT_RUN : OUTCOME_SKIPPED, trouble);
    }
    report_finished(suite);
    suite->seconds = clock_seconds() - start;
    return ran || error_set(error, "%s", trouble);
}
