// How long tests take, and when the costly side jobs are due: confirmations and studies.
#pragma once

#include "autodd/search/job.h"

struct pace {
    double kept_seconds, lost_seconds; // recent means
    double next_confirm, next_study;
    double next_urgent_confirm; // for a program that has lost half its size since the last
    uint64_t studied;           // the hash of the latest candidate; 0 before the first
    size_t study_below;         // tokens; SIZE_MAX until a study fails
    bool has_studied;           // one is over
};

void pace_init(struct pace *pace, struct tester *tester);

void pace_note_test(struct pace *pace, const struct job *job);
// Tests take as long as this one from now on.
void pace_restart(struct pace *pace, const struct job *job);
void pace_note_confirm(struct pace *pace, struct tester *tester, const struct job *job);
// The next is due at once.
void pace_hasten_confirm(struct pace *pace);
void pace_begin_study(struct pace *pace, const struct candidate *candidate);
void pace_end_study(struct pace *pace, struct tester *tester, const struct job *job);
// For a candidate that is nothing like those before it.
void pace_study_afresh(struct pace *pace);

// How many times a failed test's time a success is taken to cost, when sizing batches.
double pace_success_cost(const struct pace *pace, const struct tester *tester);
