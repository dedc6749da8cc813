#include "autodd/testers/local/fork_server.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/number_map.h"
#include "common/base/path.h"
#include "common/toolchain/python.h"

// A test that takes far longer than the recent failures did has gone past the failure, or into an endless
// loop.
#define SPARE_CPU_SECONDS 0.5
#define CPU_LIMIT_FACTOR 2.5
#define CPU_FADE 0.9

extern const struct embedded_file autodd_files[];

struct fork_plan {
    struct python_command python;
    char *script, *imports; // paths
    pthread_mutex_t lock;   // guards the rest
    struct number_map trusted;
    double failure_seconds; // the most CPU time that a recent failure took; infinite until there is one
};

static struct strlist server_words(const struct fork_plan *plan, const struct worker *worker,
                                   const char *action) {
    struct strlist argv = {0};
    strlist_add_all(&argv, &plan->python.launcher);
    strlist_add(&argv, plan->script);
    strlist_add(&argv, action);
    strlist_add(&argv, plan->imports);
    strlist_add(&argv, worker->sandbox.root);
    strlist_add_all(&argv, &plan->python.program);
    return argv;
}

struct fork_plan *fork_plan_create(const struct command *command, const char *file, struct worker *worker,
                                   const char *dir) {
    struct fork_plan *plan = xcalloc(1, sizeof *plan);
    pthread_mutex_init(&plan->lock, NULL);
    plan->failure_seconds = INFINITY;
    plan->script = path_join(dir, "fork_server.py");
    plan->imports = path_join(dir, "imports.json");
    const char *text = embedded_find(autodd_files, "fork_server.py");
    struct strlist words = {0};
    command_expand(command, file, NULL, &words);
    bool ok =
        python_command_parse(&plan->python, &words) && file_write(plan->script, text, strlen(text), NULL);
    strlist_release(&words);
    if (ok) {
        struct observation planning = {0};
        words = server_words(plan, worker, "plan");
        ok = worker_run(worker, &(struct launch){.argv = words.items}, &planning);
        observation_release(&planning);
        strlist_release(&words);
    }
    if (!ok)
        fork_plan_free(plan);
    return ok ? plan : NULL;
}

void fork_plan_free(struct fork_plan *plan) {
    if (!plan)
        return;
    python_command_release(&plan->python);
    free(plan->script);
    free(plan->imports);
    pthread_mutex_destroy(&plan->lock);
    number_map_release(&plan->trusted);
    free(plan);
}

void fork_stop(struct worker *worker) {
    process_free(worker->fork_server);
    worker->fork_server = NULL;
}

void fork_start(const struct fork_plan *plan, struct worker *worker, struct limits limits) {
    struct strlist argv = server_words(plan, worker, "serve"), env = {0};
    struct process_spec spec = worker_spec(worker, limits, &env);
    spec.argv = argv.items;
    spec.serves = true;
    worker->fork_server = process_start(&spec, &worker->error);
    worker->broken = !worker->fork_server;
    strlist_release(&env);
    strlist_release(&argv);
}

// Returns the CPU time that they took, or 0 if an earlier test has waited for them. They are worth having
// even if the test is cancelled meanwhile.
static double await_imports(const struct fork_plan *plan, struct worker *worker, struct limits limits) {
    if (!worker->fork_server)
        fork_start(plan, worker, limits);
    struct process *server = worker->fork_server;
    if (!server || process_result(server)->end != PROCESS_RUNNING)
        return 0;
    if (process_wait_any(&server, 1, -1) != 0 || process_result(server)->end != PROCESS_REPLIED) {
        fork_stop(worker);
        return 0;
    }
    process_set_limits(server, limits.timeout, limits.memory);
    return process_result(server)->cpu_seconds;
}

struct fork_run fork_test(struct fork_plan *plan, struct worker *worker, struct limits limits,
                          bool may_be_slow, struct observation *observation) {
    pthread_mutex_lock(&plan->lock);
    double cpu_limit = may_be_slow ? INFINITY : SPARE_CPU_SECONDS + CPU_LIMIT_FACTOR * plan->failure_seconds;
    pthread_mutex_unlock(&plan->lock);
    double import_seconds = await_imports(plan, worker, limits);
    worker->cpu_seconds += import_seconds;
    worker->shared_seconds += import_seconds;
    cpu_limit += import_seconds; // the first test may import as much again
    return forks_run(&worker->fork_server, worker, cpu_limit, observation);
}

bool fork_is_trusted(struct fork_plan *plan, struct fork_run run) {
    pthread_mutex_lock(&plan->lock);
    bool is_trusted = !run.remark || number_map_get(&plan->trusted, run.remark);
    pthread_mutex_unlock(&plan->lock);
    return is_trusted;
}

void fork_note_failure(struct fork_plan *plan, struct fork_run run) {
    pthread_mutex_lock(&plan->lock);
    number_map_put(&plan->trusted, run.remark, 1);
    plan->failure_seconds =
        fmax(isinf(plan->failure_seconds) ? 0 : CPU_FADE * plan->failure_seconds, run.cpu_seconds);
    pthread_mutex_unlock(&plan->lock);
}
