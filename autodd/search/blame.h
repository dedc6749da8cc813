// A compiler's errors name what is missing, and in which file, which tells which edits of a failed batch are
// at fault.
#pragma once

#include "autodd/model/tester.h"
#include "autodd/search/beliefs.h"

// Updates the beliefs about a batch that failed.
// Returns whether the errors pointed to some of the edits.
bool blame_batch(struct beliefs *beliefs, const edit_set *batch, const struct candidate *base,
                 const struct outcome *outcome);
