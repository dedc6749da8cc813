// Skipping the headers in cudafe++ and cicc, which spend most of a test on them. A worker keeps such a front
// end paused where the headers of its input end (pause/), and forks each test with those headers from
// it.
#pragma once

#include "autodd/testers/local/worker.h"

struct pausing {
    char *preload; // the setting of LD_PRELOAD; NULL if front ends are not paused
    size_t memory; // the most that one may take and be kept
    int spares;    // how many more than two a worker keeps for an input
};

// Stays zeroed if the library is missing.
void pausing_init(struct pausing *pausing, int workers);
void pausing_release(struct pausing *pausing);

// The length of the headers in a preprocessor's output; 0 if it has none.
size_t preprocessed_headers_length(const char *text, size_t len);

// Like worker_run(), for a front end that reads `input`. A worker's front ends for different inputs coexist.
bool front_end_run(const struct pausing *pausing, struct worker *worker, const struct launch *launch,
                   const char *input, struct observation *observation);
// The worker's latest test has kept the failure, so the tests after it are likely to have its headers.
void front_ends_note_failure(struct worker *worker);
void front_ends_stop(struct worker *worker);
