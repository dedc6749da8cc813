// What checking and timing share: a case's data and reference, plans, and turns on the GPU.
#pragma once

#include "kernels/cli/suite/judge.h"
#include "kernels/cli/suite/suite.h"

struct trial {
    struct suite *suite;
    struct card *card;
    struct job *jobs; // of this case, one for each tuning
    struct workload work;
    struct expected expected;
};

// Makes the data and the reference once, and hands each pending job of the case to `run_job`.
void trial_run(struct suite *suite, struct card *card, size_t case_index, bool sample,
               void (*run_job)(struct trial *trial, struct job *job));

// A job's turn on the GPU, which no other thread has meanwhile.
struct turn {
    struct trial *trial;
    struct job *job;
    kerf_attn_plan *plan;
    size_t workspace_bytes;
    double started;
    struct error error; // why the job failed before its results could be judged
};

// False if there is no plan, which finishes the job.
bool turn_begin(struct turn *turn, struct trial *trial, struct job *job);
// Places `count` copies of the workload and uploads them. Returns `extra` more bytes of device memory.
char *turn_place(struct turn *turn, struct instance *instances, size_t count, size_t extra);
// Restarts the clock that catches hangs.
void turn_show_life(const struct turn *turn);
// Gives the GPU up, judges what was observed and finishes the job. After a fault it ends the worker.
void turn_end(struct turn *turn, struct observed *observed, size_t count);

void check_case(struct suite *suite, struct card *card, size_t case_index);
void bench_case(struct suite *suite, struct card *card, size_t case_index);

// The status with which a worker ends when its CUDA context is lost.
enum { WORKER_FAULTED = 3 };
