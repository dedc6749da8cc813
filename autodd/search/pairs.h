// Two edits that each lose the failure may keep it together, as when one takes a constructor and the other
// its only call. Such long shots are for workers that would only wait.
#pragma once

#include "autodd/search/proposal.h"

// The likeliest pair of a proposal's edits that was not chosen before, unless `most` were. Its batch is empty
// if there is none.
struct choice pairs_choose(struct proposal *proposal, struct proposer *proposer, size_t most);
void pairs_free(struct pairs *pairs); // accepts NULL
