#include "autodd/oracle/worker.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

#define CANCEL_POLL_SECONDS 0.02

enum { MAX_MESSAGES = 1 << 20, MAX_PRINTED = 64 << 20 };

bool worker_stopped(const struct worker *worker) {
    return worker->cancelled || worker->broken || process_interrupted();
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
    return (struct process_spec){
        .dir = worker->sandbox.work_dir,
        .env = env->items,
        .merge_output = true,
        .timeout = limits.timeout,
        .cpu_limit = limits.cpu_seconds,
        .memory_limit = limits.memory,
        .output_limit = MAX_MESSAGES,
    };
}

static void add_verbose_flag(struct strlist *env) {
    const char *flags = getenv("NVCC_APPEND_FLAGS");
    strlist_add_owned(env, xformat("NVCC_APPEND_FLAGS=%s -v", flags ? flags : ""));
}

bool worker_run(struct worker *worker, const struct launch *launch, struct observation *observation) {
    struct strlist env = {0};
    if (launch->env)
        strlist_add_all(&env, launch->env);
    if (launch->verbose)
        add_verbose_flag(&env);
    struct limits limits = launch->limits;
    if (limits.cpu_seconds)
        limits.cpu_seconds = fmax(limits.cpu_seconds - observation->cpu_seconds, 0.01);
    struct process_spec spec = worker_spec(worker, limits, &env);
    spec.argv = launch->argv;
    spec.merge_output = !launch->keep_printed;
    spec.output_limit = launch->keep_printed ? MAX_PRINTED : spec.output_limit;

    observation->end = PROCESS_INTERRUPTED;
    struct process *child = NULL;
    if (!worker_stopped(worker) && !(child = process_start(&spec, &worker->error)))
        worker->broken = true;
    if (child && worker_wait(worker, child)) {
        struct process_result *result = process_result(child);
        observation_add(observation, result, launch->verbose);
        if (launch->keep_printed)
            strbuf_add(&observation->printed, strbuf_text(&result->out), result->out.len);
        if (result->code && strstr(strbuf_text(&observation->output), "No space left on device"))
            worker->broken = !error_set(&worker->error, "the disk that holds %s is full", spec.dir);
    }
    process_free(child);
    strlist_release(&env);
    return observation_succeeded(observation);
}
