// Runs on a server that forks for each, so that what it has done beforehand is done once. Each of its replies
// ends with a NUL, and the first says only that it is ready. "!" asks for a run, and any byte during a run
// ends it. The reply is the run's output and a last line "WAIT_STATUS REMARK", of two numbers.
#pragma once

#include "autodd/testers/local/worker.h"

// Zeroed unless the run came to its end.
struct fork_run {
    double cpu_seconds;
    uint64_t remark;
};

// Adds a run to `observation`, or gives it up after `cpu_limit`. A server that is lost is freed, and set to
// NULL.
struct fork_run forks_run(struct process **server, struct worker *worker, double cpu_limit,
                          struct observation *observation);
