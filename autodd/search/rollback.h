// Recovering when the real command rejects what a shortcut let through.
#pragma once

#include "autodd/search/search.h"

// Remembers the current candidate as a place to fall back to.
void rollback_note_step(struct search *search);
void rollback_forget_steps(struct search *search);

// Goes back to the latest step that the real command accepts, and distrusts shortcuts from then on.
void rollback(struct search *search, const struct candidate *rejected);
