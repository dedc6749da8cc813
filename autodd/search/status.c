#include "autodd/search/status.h"

#include <math.h>

#include "common/base/process.h"

// How much longer than the one before it the last confirmation may take.
#define CONFIRMATION_MARGIN 1.3

void status_set_activity(struct status *status, const char *activity) {
    status->activity = activity;
}

void status_set_deadline(struct status *status, double deadline) {
    status->deadline = deadline;
}

void status_note_confirmation(struct status *status, double seconds) {
    status->reserve = fmin(CONFIRMATION_MARGIN * seconds, (status->deadline - status->started) / 2);
}

void status_break(struct status *status, const struct error *error) {
    if (status->state != SEARCH_BROKEN)
        status->error = *error;
    status->state = SEARCH_BROKEN;
}

void status_update(struct status *status, double now, size_t tokens, size_t tests) {
    if (status->state != SEARCH_GOING)
        return;
    if (process_interrupted())
        status->state = process_out_of_time() ? SEARCH_OUT_OF_TIME : SEARCH_INTERRUPTED;
    else if (now >= status->deadline - status->reserve)
        status->state = SEARCH_OUT_OF_TIME;
    double seconds = now - status->started;
    progress_update(status->progress, "%zu tokens, %zu tests, %.1f a second, %s, %d:%02d", tokens, tests,
                    (double)tests / seconds, status->activity, (int)seconds / 60, (int)seconds % 60);
}

static const char *footing_of(const struct job *job) {
    if (job->merging)
        return ", a merge";
    if (job->is_pair)
        return ", a pair";
    return job->parent ? ", on a bet" : job->assumed.len ? ", on a merge" : "";
}

void status_trace(const struct status *status, double now, const struct job *job) {
    static const char *const verdicts[] = {"lost", "KEPT", "cut"};
    if (!status->trace)
        return;
    const char *verdict = verdicts[job->outcome.verdict];
    double time = now - status->started, seconds = job->outcome.seconds;
    size_t tokens = job->candidate->tokens;
    if (job->kind == JOB_STUDY)
        status_note(status, "%7.2f %s %zu tokens, %.2f s", time, job->cancelled ? "unparsed" : "parsed",
                    tokens, seconds);
    else if (!job->batch.len)
        status_note(status, "%7.2f %-4s %zu tokens, level %d, %.2f s", time, verdict, tokens,
                    job->real ? 0 : job->level, seconds);
    else
        status_note(status, "%7.2f %-4s %zu -> %zu tokens, level %d, %.2f s, %s x%zu%s  %.100s", time,
                    verdict, job->proposal->base->tokens, tokens, job->level, seconds,
                    job->batch.items[0]->pass->name, job->batch.len, footing_of(job),
                    strbuf_text(&job->outcome.first_error));
}
