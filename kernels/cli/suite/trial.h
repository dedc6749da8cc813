// What checking and timing share: a case's data and reference, plans, and turns on the GPU.
#pragma once

#include "kernels/cli/suite/judge.h"
#include "kernels/cli/suite/suite.h"

struct trial {
    struct suite *suite;
    struct card *card;
    struct job *jobs; // of this case, one for each tuning
    struct attn_case words;
    struct workload work;
    struct expected expected; // see trial_expected()
};

// Makes the data and the reference once, and hands each pending job of the case to `run_job`.
void trial_run(struct suite *suite, struct card *card, size_t case_index, bool sample,
               void (*run_job)(struct trial *trial, struct job *job));

// Works it out on first use, where that holds nobody up: many cases are skipped once they are tried.
const struct expected *trial_expected(struct trial *trial);

// A job's turn on its card, which no other thread has meanwhile.
struct turn {
    struct trial *trial;
    struct job *job;
    kerf_attn_plan *plan;
    size_t workspace_bytes;
    double started;
    // Why the job ended before its results could be judged, or "". Without a failure, it is skipped.
    struct error error;
    enum failure failure;
};

// False if there is no plan, which finishes the job.
bool turn_begin(struct turn *turn, struct trial *trial, struct job *job);
// Places `count` copies of the workload and uploads them. Returns `extra` more bytes of device memory.
char *turn_place(struct turn *turn, struct instance *instances, size_t count, size_t extra);
// False if the subject gave an error, which ends the job.
bool turn_accept(struct turn *turn, kerf_status status);
bool turn_run(struct turn *turn, const struct instance *instance, struct CUstream_st *stream);
// Leaves `observed` empty if the job has ended.
void turn_observe(struct turn *turn, const struct instance *instance, struct observed *observed);
// Restarts the clock that catches hangs.
void turn_show_life(const struct turn *turn);
// Gives the card up, judges what was observed and finishes the job. After a fault it may end the worker.
void turn_end(struct turn *turn, struct observed *observed, size_t count);

// Writing this much empties any L2, and takes long enough for the host to queue the next run behind it.
enum { FLUSH_BYTES = 256 << 20 };

void check_case(struct suite *suite, struct card *card, size_t case_index);
void bench_case(struct suite *suite, struct card *card, size_t case_index);

// The status with which a worker ends when its CUDA context is lost.
enum { WORKER_FAULTED = 3 };
