// What a compiler's error says is missing.
#pragma once

#include "common/base/lines.h"

// The name whose declaration the error misses, or NULL. The caller frees it.
char *missing_name_in(struct line line);
