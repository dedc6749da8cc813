// A compiler's errors name what is missing, which tells which edits of a failed batch are at fault.
#pragma once

#include "autodd/search/beliefs.h"

// Updates the beliefs about a batch that failed with `output`.
// Returns whether the errors pointed to some of the edits.
bool blame_batch(struct beliefs *beliefs, const edit_set *batch, const struct candidate *base,
                 const struct strbuf *output);
