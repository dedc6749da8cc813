// Skipping the headers in cudafe++ and cicc, which spend most of a test on them. Such a front end is kept
// paused where the headers of its input end (pause/), and every worker's tests with those headers are forked
// from it.
#pragma once

#include "autodd/testers/local/worker.h"

// Any number of threads may share it.
struct front_ends;

// How many are kept for each command line, among this many workers.
int front_ends_kept(int workers);
// Together, those that are kept take at most `memory`. NULL if LD_PRELOAD cannot hold the library's path.
struct front_ends *front_ends_create(const char *library, int workers, size_t memory);
void front_ends_free(struct front_ends *all); // accepts NULL

// The length of the headers in a preprocessor's output; 0 if it has none.
size_t preprocessed_headers_length(const char *text, size_t len);

// These two accept NULL for `all`.

// Like worker_run(), for a front end that reads `input`, and names all its files relative to the sandbox.
bool front_end_run(struct front_ends *all, struct worker *worker, const struct launch *launch,
                   const char *input, struct observation *observation);
// The worker's latest test has kept the failure, so the tests after it are likely to have its headers.
void front_ends_note_failure(struct front_ends *all, const struct worker *worker);
