#include "autodd/search/pace.h"

#include <math.h>

// The shares of the workers' time for confirming, and for studies while there is other work.
#define CONFIRM_SHARE 0.06
#define STUDY_SHARE 0.15
// Losing this much work is no loss.
#define UNSAVED_SECONDS 10.0

// The pause after which such jobs have taken `share` of one worker's time.
static double pause_after(double seconds, double share) {
    return seconds / share - seconds;
}

static double pause_after_confirming(const struct tester *tester, double seconds) {
    return fmax(pause_after(seconds, CONFIRM_SHARE * tester->lanes), 0.5);
}

// The first confirmation comes early if tests are slow, since nothing is saved before it.
void pace_init(struct pace *pace, struct tester *tester) {
    double first = tester->first_seconds,
           pause = fmax(2 * first, fmin(pause_after_confirming(tester, first), UNSAVED_SECONDS));
    *pace = (struct pace){.next_confirm = tester->now(tester) + pause,
                          .next_urgent_confirm = INFINITY,
                          .study_below = SIZE_MAX};
}

void pace_note_test(struct pace *pace, const struct job *job) {
    double *mean = job_kept(job) ? &pace->kept_seconds : &pace->lost_seconds;
    *mean += (*mean ? 0.3 : 1) * (job->outcome.seconds - *mean);
}

void pace_restart(struct pace *pace, const struct job *job) {
    pace->kept_seconds = pace->lost_seconds = job->outcome.seconds;
}

void pace_note_confirm(struct pace *pace, struct tester *tester, const struct job *job) {
    pace->next_confirm = tester->now(tester) + pause_after_confirming(tester, job->outcome.seconds);
    pace->next_urgent_confirm = tester->now(tester) + job->outcome.seconds;
}

void pace_hasten_confirm(struct pace *pace) {
    pace->next_confirm = 0;
}

void pace_begin_study(struct pace *pace, const struct candidate *candidate) {
    pace->studied = candidate->hash;
}

void pace_end_study(struct pace *pace, struct tester *tester, const struct job *job) {
    pace->next_study = tester->now(tester) + pause_after(job->outcome.seconds, STUDY_SHARE * tester->workers);
    pace->has_studied = true;
    if (!job->study.result)
        pace->study_below = job->candidate->tokens / 2;
}

void pace_study_afresh(struct pace *pace) {
    pace->next_study = 0;
    pace->study_below = SIZE_MAX;
}

double pace_success_cost(const struct pace *pace, const struct tester *tester) {
    double cost = tester->success_cost;
    if (pace->kept_seconds && pace->lost_seconds)
        cost = fmax(1, pace->kept_seconds / pace->lost_seconds);
    // With many workers, small batches side by side finish sooner than large ones that have to be split.
    return cost * fmax(0.3, fmin(1, 3.0 / tester->lanes));
}
