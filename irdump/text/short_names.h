// Names cut to fit on a line, but so that they still differ: CUTLASS's kernels share their first thousand
// characters.
#pragma once

#include "common/base/strlist.h"

// Adds to `out` a readable name for each mangled one. A long name keeps its start and the parts in which it
// differs from the others, in about `room` bytes. Different names stay different.
void short_names_make(const struct strlist *mangled, size_t room, struct strlist *out);
// The same for a name whose relatives are unknown: if it is cut, it ends with a hash.
void short_name_add(const char *mangled, size_t len, size_t room, struct strbuf *out);
