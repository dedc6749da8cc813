// A place where one test at a time runs: a sandbox, and the children of that test.
#pragma once

#include <stdatomic.h>

#include "autodd/oracle/head_cache.h"
#include "autodd/oracle/observation.h"
#include "autodd/oracle/sandbox.h"

struct limits {
    double timeout, cpu_seconds; // 0: none
    size_t memory;
};

struct worker {
    struct sandbox sandbox;
    atomic_bool cancelled; // set from another thread to cut the test short
    atomic_bool queued;    // for a GPU
    struct process *nvrtc; // kept between tests
    unsigned nvrtc_uses;
    struct head_cache heads;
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
};

// Runs a command in the sandbox, adds it to `observation`, and returns whether it succeeded.
bool worker_run(struct worker *worker, const struct launch *launch, struct observation *observation);
// The spec that worker_run() would start from. `env` gets the variables and must outlive it.
struct process_spec worker_spec(const struct worker *worker, struct limits limits, struct strlist *env);
// Waits for a child to end or reply. False if the test was cut short first.
bool worker_wait(struct worker *worker, struct process *child);
bool worker_stopped(const struct worker *worker);
