#include "irdump/stages/waiting.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/progress.h"

struct work {
    size_t count;
    void (*job)(void *context, size_t index);
    void *context;
    atomic_size_t done;
};

static void run_one(void *context, size_t index) {
    struct work *work = context;
    work->job(work->context, index);
    work->done++;
}

static void *run_all(void *work) {
    parallel_for(((struct work *)work)->count, 0, run_one, work);
    return NULL;
}

static bool ends_within_a_second(pthread_t thread) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

void parallel_for_showing(size_t count, void (*job)(void *context, size_t index), void *context,
                          const char *doing) {
    struct work work = {count, job, context, 0};
    pthread_t thread;
    if (!count || pthread_create(&thread, NULL, run_all, &work) != 0) {
        run_all(&work);
        return;
    }
    struct progress progress;
    progress_init(&progress, stderr);
    for (double start = clock_seconds(); !ends_within_a_second(thread);)
        progress_update(&progress, "%s: %zu of %zu done, %.0f s", doing, (size_t)work.done, count,
                        clock_seconds() - start);
    progress_clear(&progress);
}
