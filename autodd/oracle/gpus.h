// The machine's GPUs, each of which takes one run at a time.
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "autodd/oracle/worker.h"

struct gpus {
    struct strlist names; // as CUDA_VISIBLE_DEVICES has them; empty without a GPU
    bool *busy;
    VEC(const struct gpu_request *) waiting;
    struct process *keeper;
    pthread_mutex_t lock;
    pthread_cond_t freed;
};

struct gpus *gpus_find(void);
void gpus_free(struct gpus *gpus);
// Keeps an idle context on each GPU, with which other processes start CUDA in half the time.
void gpus_keep_warm(struct gpus *gpus);

// Like worker_run(), once a GPU is free; at once on a machine without one. Lower ranks go first.
bool gpus_run(struct gpus *gpus, uint64_t rank, struct worker *worker, struct launch launch,
              struct observation *observation);
