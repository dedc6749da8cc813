// The search's book-keeping: what is current and confirmed, and the jobs under way.
#pragma once

#include "autodd/search/search.h"

struct cached_verdict {
    bool kept, visited;
    int level;
};

void version_set(struct version *version, struct candidate *candidate, int level);
void ledger_set_current(struct search *search, struct candidate *candidate, int level);
// Makes the search propose afresh.
void ledger_drop_proposal(struct search *search);

// The job takes over the reference to the candidate.
struct job *ledger_new_job(const struct search *search, enum job_kind kind, struct candidate *candidate);
void ledger_free_job(struct job *job);
// Takes the job over.
void ledger_start_test(struct search *search, struct job *job);
void ledger_start_confirm(struct search *search);

// Waits a moment for a job, shows progress and updates search.state. The caller frees the job.
struct job *ledger_wait(struct search *search);
// Runs one job to its end while nothing else is started. The caller acts on it and frees it.
void ledger_finish_job(struct search *search, struct job *job);
// Cancels all running tests, and forgets them.
void ledger_drain(struct search *search);
// Makes the current candidate the confirmed one, and saves it.
void ledger_note_real_success(struct search *search, struct job *job);

bool ledger_is_running(const struct search *search, enum job_kind kind);
void ledger_note(struct search *search, const char *format, ...) PRINTF_LIKE(2, 3);
