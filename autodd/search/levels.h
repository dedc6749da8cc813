// Finding the cheapest level at which a candidate still fails.
#pragma once

#include "autodd/search/search.h"

// Starts to try the current candidate at a cheaper level, if that is worth a worker. Says whether it did.
bool levels_start_probe(struct search *search);

// These wait, and return the successful test for the caller to free, or NULL.

struct job *levels_try(struct search *search, struct candidate *candidate, int level);
// Tries the shortcuts, and then the real command if `or_real`. Probes of other levels may still be running.
struct job *levels_find(struct search *search, struct candidate *candidate, bool or_real);
