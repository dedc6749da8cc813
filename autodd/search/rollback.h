// Recovering when the real command rejects what a shortcut let through.
#pragma once

#include "autodd/search/search.h"

// Goes back to the latest step that the real command accepts, and distrusts shortcuts from then on.
// `rejection` is the confirmation that failed.
void rollback(struct search *search, const struct job *rejection);
