// A compiler's errors name what is missing, and where, which tells which edits of a failed batch are
// at fault.
#pragma once

#include "autodd/search/beliefs.h"
#include "autodd/search/job.h"

// Updates the beliefs about a batch that failed.
// Returns whether the errors pointed to some of the edits, and no earlier error may have caused them.
bool blame_batch(struct beliefs *beliefs, const struct job *job);
