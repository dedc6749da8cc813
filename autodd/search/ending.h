// The real tests that end a reduction take as long as many shortcuts. Idle workers rehearse them, on the
// guess that the current candidate will be the last.
#pragma once

#include "autodd/search/search.h"

// The current candidate with short names and a tidy layout.
struct candidate *ending_tidied(struct search *search);
// A candidate's files, with other flags.
struct candidate *ending_with_flags(const struct candidate *candidate, const struct strlist *flags);

// Rehearses the confirmation of `last`, and the tests of its flags, on at most this many workers.
void ending_rehearse(struct search *search, struct candidate *last, int workers);
// The same for the current candidate once it is tidied, if the search may be near its end.
void ending_foresee(struct search *search);
