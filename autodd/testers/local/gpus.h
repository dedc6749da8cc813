// The machine's GPUs, and the queue of runs for them.
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "autodd/testers/local/worker.h"

// In a program's environment, this starts CUDA sooner.
#define ONE_HARDWARE_QUEUE "CUDA_DEVICE_MAX_CONNECTIONS=1"

// More programs than this start CUDA no sooner together.
enum { GATED_RUNS_PER_GPU = 6 };

// For a program that holds gate.inc: it starts early, and waits there until the GPU is free.
struct gate {
    const char *dir; // for the locks; NULL if it need not wait
    double turn;     // seconds
};

struct gpus {
    struct strlist names; // as CUDA_VISIBLE_DEVICES has them; empty without a GPU
    int *load;            // of each, in runs under way; one without a gate counts as GATED_RUNS_PER_GPU
    VEC(const struct gpu_request *) waiting;
    struct process *keeper;
    pthread_mutex_t lock;
    pthread_cond_t freed;
};

struct gpus *gpus_find(void);
void gpus_free(struct gpus *gpus);
// Keeps an idle context on each GPU, with which other processes start CUDA in half the time.
void gpus_keep_warm(struct gpus *gpus);

// Like worker_run(), once a GPU is free; at once on a machine without one. Lower ranks go first. `gate` is
// NULL for a program without one.
bool gpus_run(struct gpus *gpus, uint64_t rank, const struct gate *gate, struct worker *worker,
              struct launch launch, struct observation *observation);
