// A place where one test at a time runs: a sandbox, and the children of that test.
#pragma once

#include <stdatomic.h>

#include "autodd/model/tester.h"
#include "autodd/testers/local/observation.h"
#include "autodd/testers/local/sandbox.h"
#include "common/toolchain/nvcc_plan.h"

struct limits {
    double timeout, cpu_seconds; // 0: none
    size_t memory;
    bool of_a_step;             // CPU time and memory count for each process alone
    const struct regex *wanted; // lines to keep however long the output
};

struct worker {
    struct sandbox sandbox;
    atomic_bool cancelled; // set from another thread to cut the test short
    atomic_bool queued;    // for a GPU
    struct worker *leader; // of a helper; see worker_share_out()
    struct process *nvrtc; // kept between tests
    unsigned nvrtc_uses;
    struct process *fork_server; // likewise
    struct warm_up warm_up;      // of its latest test
    double cpu_seconds;          // of all that it has run
    double shared_seconds;       // the part of those that needs no time of its own, given enough cores
    // Set when a test could not be carried out, which must not pass for a verdict.
    bool broken;
    struct error error;
};

struct launch {
    char *const *argv;
    const struct strlist *env; // may be NULL
    struct limits limits;      // for the whole observation, of which this may be a part
    bool verbose;              // nvcc lists its steps
    bool keep_printed;         // fill in observation.printed
    bool is_not_cancelled;     // once it has started; an interrupt still ends it
    // Unless NULL, is asked now and then. The command is ended once it has, and counts as having exited.
    bool (*has_shown_enough)(void *context);
    void *context;
};

// How long all that it has run would have taken, given enough cores.
static inline double worker_span(const struct worker *worker) {
    return worker->cpu_seconds - worker->shared_seconds;
}

// Runs a command in the sandbox, adds it to `observation`, and returns whether it succeeded.
bool worker_run(struct worker *worker, const struct launch *launch, struct observation *observation);
// Breaks the worker if what it has just run has failed for a full disk.
void worker_check_disk(struct worker *worker, const struct observation *observation);
// The spec that worker_run() would start from. `env` gets the variables and must outlive it.
struct process_spec worker_spec(const struct worker *worker, struct limits limits, struct strlist *env);
// The steps of an nvcc command, with their files in `dir`, within the sandbox. The plan suits every worker.
bool worker_query_plan(const struct worker *worker, const struct strlist *nvcc, const char *dir,
                       struct nvcc_plan *plan, struct error *error);
// Does the parts of a test side by side, each on a helper in the worker's sandbox. The first part to return
// false cuts the others short. Returns whether all returned true.
bool worker_share_out(struct worker *worker, size_t parts,
                      bool (*do_part)(void *context, struct worker *helper, size_t part), void *context);
// Waits for a child to end or reply. False if the test was cut short first.
bool worker_wait(struct worker *worker, struct process *child);
bool worker_stopped(const struct worker *worker);
