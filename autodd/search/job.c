#include "autodd/search/job.h"

#include "common/base/alloc.h"

struct job *job_create(enum job_kind kind, struct candidate *candidate, int level) {
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.references = 1, .kind = kind, .candidate = candidate, .level = level};
    return job;
}

struct job *job_retain(struct job *job) {
    job->references++;
    return job;
}

void job_release(struct job *job) {
    if (!job || --job->references > 0)
        return;
    candidate_release(job->candidate);
    candidate_release(job->shown);
    job_release(job->rehearsal);
    job_release(job->parent);
    proposal_release(job->sequel);
    proposal_release(job->proposal);
    proposal_release(job->assumed_from);
    vec_release(&job->batch);
    vec_release(&job->assumed);
    outcome_release(&job->outcome);
    outcome_release(&job->halves.earlier);
    study_release(&job->study);
    free(job);
}

bool job_lays_code_bare(const struct job *job) {
    for (size_t i = 0; i < job->batch.len + job->assumed.len; i++)
        if ((i < job->batch.len ? job->batch.items[i] : job->assumed.items[i - job->batch.len])
                ->pass->stage == STAGE_OPEN)
            return true;
    return false;
}

const struct job *job_root(const struct job *job) {
    while (job->parent)
        job = job->parent;
    return job;
}

bool job_opens(const struct job *job) {
    return job->candidate->tokens > job_root(job)->proposal->base->tokens && job_lays_code_bare(job);
}
