// The real tests that end a reduction take as long as many shortcuts. Idle workers rehearse them, on the
// guess that the current candidate, or the merge under way, will be the last.
#pragma once

#include "autodd/search/search.h"

// A candidate with short names and a tidy layout.
struct candidate *ending_tidied(struct search *search, struct candidate *candidate);
// A candidate's files, with other flags.
struct candidate *ending_with_flags(const struct candidate *candidate, const struct strlist *flags);

// Rehearses the confirmation of `last`, and the tests of its flags, on at most this many workers.
void ending_rehearse(struct search *search, struct candidate *last, int workers);
// Of the merges under test that rest on no bet, the one that leaves least; or NULL.
struct job *ending_best_merge(const struct pool *pool);
// The proposal for the result of that `merge`, or else for the current candidate, if only long shots are left
// in it; or NULL.
struct proposal *ending_last_proposal(const struct search *search, const struct job *merge);
// Rehearses for its base once that is tidied. For a merge, only if the search `ran_dry` and runs no program.
void ending_foresee(struct search *search, bool ran_dry);
