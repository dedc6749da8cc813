#include "autodd/testers/local/worker.h"

#include <math.h>

#include "autodd/testers/local/kernel_caches.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/str.h"

#define CANCEL_POLL_SECONDS 0.01

enum { MAX_MESSAGES = 1 << 20, MAX_PRINTED = 64 << 20 };

bool worker_stopped(const struct worker *worker) {
    return worker->cancelled || worker->broken || process_interrupted() ||
           (worker->leader && worker_stopped(worker->leader));
}

struct crew {
    struct worker *helpers;
    size_t size;
    bool (*do_part)(void *context, struct worker *helper, size_t part);
    void *context;
    atomic_bool failed;
};

static void run_part(void *context, size_t part) {
    struct crew *crew = context;
    if (crew->do_part(crew->context, &crew->helpers[part], part))
        return;
    crew->failed = true;
    for (size_t i = 0; i < crew->size; i++)
        crew->helpers[i].cancelled = true;
}

bool worker_share_out(struct worker *worker, size_t parts,
                      bool (*do_part)(void *context, struct worker *helper, size_t part), void *context) {
    struct crew crew = {xcalloc(parts, sizeof *crew.helpers), parts, do_part, context, false};
    for (size_t i = 0; i < parts; i++)
        crew.helpers[i] = (struct worker){.sandbox = worker->sandbox, .leader = worker};
    parallel_for(parts, (int)parts, run_part, &crew);
    double longest = 0;
    for (size_t i = 0; i < parts; i++) {
        longest = fmax(longest, worker_span(&crew.helpers[i]));
        worker->cpu_seconds += crew.helpers[i].cpu_seconds;
        worker->shared_seconds += crew.helpers[i].cpu_seconds;
        if (crew.helpers[i].broken) {
            worker->broken = true;
            worker->error = crew.helpers[i].error;
        }
    }
    worker->shared_seconds -= longest;
    free(crew.helpers);
    return !crew.failed;
}

bool worker_wait(struct worker *worker, struct process *child) {
    while (!worker_stopped(worker))
        if (process_wait_any(&child, 1, CANCEL_POLL_SECONDS) == 0)
            return true;
    return false;
}

struct process_spec worker_spec(const struct worker *worker, struct limits limits, struct strlist *env) {
    strlist_add_owned(env, xformat("TMPDIR=%s", worker->sandbox.scratch));
    strlist_add_owned(env, xformat("PWD=%s", worker->sandbox.work_dir));
    kernel_caches_redirect(&worker->sandbox, env);
    return (struct process_spec){
        .dir = worker->sandbox.work_dir,
        .env = env->items,
        .merge_output = true,
        .timeout = limits.timeout,
        .cpu_limit = limits.cpu_seconds,
        .memory_limit = limits.memory,
        .limits_each = limits.of_a_step,
        .output_limit = MAX_MESSAGES,
        .wanted = limits.wanted,
    };
}

bool worker_query_plan(const struct worker *worker, const struct strlist *nvcc, const char *dir,
                       struct nvcc_plan *plan, struct error *error) {
    struct strlist argv = {0};
    strlist_add_all(&argv, nvcc);
    strlist_add(&argv, "--keep");
    strlist_add_owned(&argv, xformat("--keep-dir=%s", dir));
    bool ok = nvcc_plan_query(plan, &argv, worker->sandbox.work_dir, NULL, error);
    strlist_release(&argv);
    return ok;
}

static void add_verbose_flag(struct strlist *env) {
    const char *flags = getenv("NVCC_APPEND_FLAGS");
    strlist_add_owned(env, xformat("NVCC_APPEND_FLAGS=%s -v", flags ? flags : ""));
}

void worker_check_disk(struct worker *worker, const struct observation *observation) {
    if (observation_finished(observation) && observation->status &&
        strstr(strbuf_text(&observation->output), "No space left on device"))
        worker->broken =
            !error_set(&worker->error, "the disk that holds %s is full", worker->sandbox.work_dir);
}

// Returns whether the child has a result.
static bool await_launch(struct worker *worker, const struct launch *launch, struct process *child,
                         struct observation *observation) {
    double start = clock_seconds();
    while (launch->is_not_cancelled ? !process_interrupted() : !worker_stopped(worker)) {
        if (process_wait_any(&child, 1, CANCEL_POLL_SECONDS) == 0)
            return true;
        if (launch->has_shown_enough && launch->has_shown_enough(launch->context)) {
            observation->end = PROCESS_EXITED;
            observation->seconds += clock_seconds() - start;
            break;
        }
    }
    return false;
}

bool worker_run(struct worker *worker, const struct launch *launch, struct observation *observation) {
    struct strlist env = {0};
    if (launch->env)
        strlist_add_all(&env, launch->env);
    if (launch->verbose)
        add_verbose_flag(&env);
    struct limits limits = launch->limits;
    if (limits.cpu_seconds && !limits.of_a_step)
        limits.cpu_seconds = fmax(limits.cpu_seconds - observation->cpu_seconds, 0.01);
    struct process_spec spec = worker_spec(worker, limits, &env);
    spec.argv = launch->argv;
    spec.merge_output = !launch->keep_printed;
    spec.output_limit = launch->keep_printed ? MAX_PRINTED : spec.output_limit;

    observation->end = PROCESS_INTERRUPTED;
    struct process *child = NULL;
    if (!worker_stopped(worker) && !(child = process_start(&spec, &worker->error)))
        worker->broken = true;
    if (child && await_launch(worker, launch, child, observation)) {
        struct process_result *result = process_result(child);
        observation_add(observation, result, launch->verbose);
        worker->cpu_seconds += result->cpu_seconds;
        if (launch->keep_printed)
            strbuf_add(&observation->printed, strbuf_text(&result->out), result->out.len);
        worker_check_disk(worker, observation);
    }
    process_free(child);
    strlist_release(&env);
    return observation_succeeded(observation);
}
