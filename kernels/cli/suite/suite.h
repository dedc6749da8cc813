// A run of cases on one subject, each under every tuning. The GPU is used from a child process, so that a
// kernel that faults or hangs costs one job; the results lie in memory that both processes share.
#pragma once

#include <stdatomic.h>

#include "common/base/progress.h"
#include "common/base/strlist.h"
#include "kernels/cli/subject/conventions.h"
#include "kernels/cli/suite/judge.h"
#include "kernels/cli/suite/table.h"

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_PASSED,
    OUTCOME_FAILED,
    OUTCOME_SKIPPED, // the subject has no kernel for it, or the GPU no room
    OUTCOME_NOT_RUN, // after too many faults, or a fault of the same kernel
    OUTCOME_COUNT,
};

enum failure {
    FAILURE_NONE,
    FAILURE_WRONG,
    FAILURE_STRAY_WRITE,
    FAILURE_UNSTEADY, // repeated runs differ
    FAILURE_ERROR,    // a bad status, or an exception
    FAILURE_CRASH,    // of the process, or a fault on the GPU
    FAILURE_HANG,
    FAILURES,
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
    enum failure failure;
    struct verdict verdict;
    bool is_large;
    struct timing timing;
    char kernel[200];
    char detail[1600]; // lines; the first is a summary
};

struct shared_state {
    _Atomic(struct job *) on_gpu;
    _Atomic double hung_at;              // when its time is up, or 0
    _Atomic int saved;                   // failures whose tensors were written
    _Atomic int failures, faults, hangs; // the last two are parts of the one before
    struct error trouble;                // why the worker could not start
    char gpu_name[256];
    size_t variants, compiled;
    _Atomic size_t variants_done;
    double compile_seconds;
};

struct suite {
    struct subject *subject; // NULL: Kerf's own kernels
    struct conventions conventions;
    const struct suite *beside; // the same cases, timed on Kerf's kernels; or NULL
    case_list cases;
    struct strlist tunings;       // at least one, which may be ""
    double timeout;               // seconds that a job may hold the GPU
    bool expects_hangs;           // so that a small case gets only a part of that
    int max_faults, max_failures; // after so many, stop; 0: never
    double deadline;              // by clock_seconds(), after which no job starts; or 0
    int threads;                  // 0: the usable cores
    int repeats;                  // of a timing; 0: by the kernel's length
    bool in_process;              // for tools that watch this process: no child, and one allocation a tensor
    bool verbose, quiet;
    bool hides_output;    // of the subject
    const char *save_dir; // or NULL

    // Runs the pending jobs of one case, in the worker.
    void (*run_case)(struct suite *suite, struct card *card, size_t case_index);
    // Called once for each job that has ended, in the calling process.
    void (*report)(const struct suite *suite, const struct job *job);
    const void *context; // for those two
    bool one_at_a_time;
    bool keeps_order;           // or else small cases may go first
    bool spares_faulty_kernels; // runs no more cases of a kernel that has faulted or hung
    bool main_kernels_only;     // compile no kernel that a case needs beside its own
    bool skip_repeated_kernels; // a tuning that comes to the same choices as an earlier one

    struct job *jobs; // by case, then by tuning
    size_t job_count;
    struct shared_state *shared;
    struct progress progress;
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
void job_fail(struct suite *suite, struct job *job, enum failure failure, const char *detail);
// The seconds after which a job has hung.
double job_patience(const struct suite *suite, const struct job *job);
size_t suite_count(const struct suite *suite, enum outcome outcome);
