// Two edits that each lose the failure may keep it together, as when one takes a constructor and the other
// its only call. Such long shots are for workers that would only wait for the last confirmation.
#pragma once

#include "autodd/search/search.h"

// Once every edit has failed on the current candidate. Returns whether a smaller one has taken its place.
bool pairs_try(struct search *search);
