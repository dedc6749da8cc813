// A run of cases, each under every tuning. The GPU is used from a child process, so that a kernel that
// faults or hangs costs one job; the results lie in memory that both processes share.
#pragma once

#include <stdatomic.h>

#include "common/base/strlist.h"
#include "kernels/cli/suite/card.h"
#include "kernels/cli/suite/table.h"

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_PASSED,
    OUTCOME_FAILED,
    OUTCOME_SKIPPED, // the library has no kernel for it, or the GPU no room
    OUTCOME_NOT_RUN, // after too many faults, or a fault of the same kernel
    OUTCOME_COUNT,
};

struct timing {
    double median, fastest, host; // seconds
};

// One case under one tuning.
struct job {
    _Atomic int outcome;
    bool reported;
    size_t case_index, tuning_index;
    double seconds;
    double error_share; // the largest error over its bound
    struct timing timing;
    char kernel[200];
    char detail[1600]; // lines; the first is a summary
};

struct shared_state {
    _Atomic(struct job *) on_gpu;
    _Atomic double launched_at; // 0 unless the GPU is being waited for
    _Atomic int saved;          // failures whose tensors were written
    struct error trouble;       // why the worker could not start
    char gpu_name[256];
    size_t variants, compiled;
    _Atomic size_t variants_done;
    double compile_seconds;
};

struct suite {
    case_list cases;
    struct strlist tunings; // at least one, which may be ""
    double timeout;         // seconds that a job may hold the GPU
    int max_faults;         // after so many, stop
    int threads;            // 0: the usable cores
    int repeats;            // of a timing; 0: by the kernel's length
    bool in_process;        // for tools that watch this process: no child, and one allocation a tensor
    bool verbose, quiet;
    const char *save_dir; // or NULL

    // Runs the pending jobs of one case, in the worker.
    void (*run_case)(struct suite *suite, struct card *card, size_t case_index);
    // Called once for each job that has ended, in the calling process.
    void (*report)(const struct suite *suite, const struct job *job);
    bool one_at_a_time;
    bool main_kernels_only;     // compile no kernel that a case needs beside its own
    bool skip_repeated_kernels; // a tuning that comes to the same choices as an earlier one

    struct job *jobs; // by case, then by tuning
    size_t job_count;
    struct shared_state *shared;
    double seconds;
};

// A suite with the same settings, and no cases or tunings yet.
struct suite suite_like(const struct suite *other);
// Makes the jobs; suite_run() does so too.
void suite_make_jobs(struct suite *suite);
// False if nothing could run, as without a GPU. Every job has an outcome afterwards.
bool suite_run(struct suite *suite, struct error *error);
void suite_release(struct suite *suite);

const struct listed_case *job_case(const struct suite *suite, const struct job *job);
const char *job_tuning(const struct suite *suite, const struct job *job);
void job_finish(struct suite *suite, struct job *job, enum outcome outcome, const char *detail);
size_t suite_count(const struct suite *suite, enum outcome outcome);
