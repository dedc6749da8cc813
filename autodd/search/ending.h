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
// The proposal whose base may be the last, since only long shots are left; or NULL. If it is for a merge that
// is under test, `merge` is set to that.
struct proposal *ending_last_proposal(const struct search *search, struct job **merge);
// Rehearses for that base once it is tidied; for a merge only if the search `ran_dry`.
void ending_foresee(struct search *search, bool ran_dry);
