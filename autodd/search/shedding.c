#include "autodd/search/shedding.h"

#define FAR_QUICKER 0.6

bool shedding_paid_off(const struct search *search, const struct job *job) {
    return job->runs && job->seconds < FAR_QUICKER * search->kept_seconds &&
           job->candidate->imports.count < search->current.candidate->imports.count;
}

void shedding_cancel_slow_tests(struct search *search, const struct job *job) {
    search->kept_seconds = search->lost_seconds = job->seconds;
    size_t includes = job->candidate->imports.count;
    for (int i = 0; i < search->oracle->worker_count; i++) {
        const struct job *other = search->pool.running[i];
        if (other && other->kind <= JOB_PROBE && other->candidate->imports.count > includes)
            other->worker->cancelled = true;
    }
}
