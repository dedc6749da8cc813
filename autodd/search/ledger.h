// The steps that touch several pieces of the search, and must keep them in agreement.
#pragma once

#include "autodd/search/search.h"

void ledger_set_current(struct search *search, struct candidate *candidate, int level);
// Makes a job's candidate the confirmed one, and saves it.
void ledger_note_real_success(struct search *search, const struct job *job, int level);

// For the current level and goal. The job takes over the reference to the candidate.
struct job *ledger_new_job(const struct search *search, enum job_kind kind, struct candidate *candidate);
// Takes the job over.
void ledger_start_test(struct search *search, struct job *job);

// Waits a moment for a job, and updates the status. The caller releases the job.
struct job *ledger_wait(struct search *search, bool probes_only);
// Cancels all running tests, and forgets them.
void ledger_drain(struct search *search);
// Cancels them without waiting, and lets a confirmation go on.
void ledger_wind_down(struct search *search);
// Gives up the rehearsals, and the studies too.
void ledger_drain_all(struct search *search);
// Merges mostly succeed, and a program's successes queue for the GPU under each guard, however many the
// workers.
bool ledger_affords_spare_tests(const struct search *search);
