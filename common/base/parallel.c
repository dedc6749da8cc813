#include "common/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/file.h"

struct job_queue {
    atomic_size_t next;
    size_t count;
    void (*job)(void *, size_t);
    void *context;
};

// 0 when there is no quota.
static long cgroup_cores(void) {
    struct strbuf text = {0};
    long cores = 0;
    if (file_read("/sys/fs/cgroup/cpu.max", &text, NULL)) {
        char *rest;
        long quota = strtol(text.data, &rest, 10), period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0)
            cores = (quota + period - 1) / period;
    }
    strbuf_release(&text);
    return cores;
}

int usable_cores(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    long quota = cgroup_cores();
    return quota && quota < cores ? (int)quota : cores;
}

static void *drain(void *argument) {
    struct job_queue *queue = argument;
    for (size_t index; (index = atomic_fetch_add(&queue->next, 1)) < queue->count;)
        queue->job(queue->context, index);
    return NULL;
}

void parallel_for(size_t count, int threads, void (*job)(void *context, size_t index), void *context) {
    struct job_queue queue = {.count = count, .job = job, .context = context};
    size_t wanted = (size_t)(threads > 0 ? threads : usable_cores());
    if (wanted > count)
        wanted = count;
    pthread_t *workers = xcalloc(wanted, sizeof *workers);
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&workers[started], NULL, drain, &queue) == 0)
        started++;
    drain(&queue);
    while (started)
        pthread_join(workers[--started], NULL);
    free(workers);
}
