// The preprocessor's output for each source of a candidate, as the user's compiler makes it.
#pragma once

#include "autodd/testers/local/oracle.h"

// Adds a text for each file: an empty one for a file that includes nothing, or that the command does not
// name.
bool preprocess_sources(const struct oracle *oracle, struct worker *worker, const struct candidate *candidate,
                        struct strlist *texts, struct error *error);
