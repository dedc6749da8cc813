// Whether the search goes on, and what it tells the user meanwhile.
#pragma once

#include "autodd/search/job.h"
#include "common/base/progress.h"

enum search_state { SEARCH_GOING, SEARCH_OUT_OF_TIME, SEARCH_INTERRUPTED, SEARCH_BROKEN };

struct status {
    enum search_state state;  // never goes back to SEARCH_GOING
    struct error error;       // of SEARCH_BROKEN
    double started, deadline; // on the tester's clock
    double reserve;           // seconds before the deadline that are kept for the last confirmation
    struct progress *progress;
    bool trace;
    const char *activity;
};

void status_set_activity(struct status *status, const char *activity);
void status_set_deadline(struct status *status, double deadline);
// The search stops early enough for another such, though not before half its time is over.
void status_note_confirmation(struct status *status, double seconds);
void status_break(struct status *status, const struct error *error);
// Notices an interrupt or the deadline, and shows progress.
void status_update(struct status *status, double now, size_t tokens, size_t tests);
#define status_note(status, ...) progress_note((status)->progress, __VA_ARGS__)
// The line of --trace for a finished job.
void status_trace(const struct status *status, double now, const struct job *job);
