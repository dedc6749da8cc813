// The program's allocations that a kernel can reach.
#pragma once

#include "replay/bundle/pointers.h"

// The caller releases the list.
extent_vec memory_list(void);
// Puts the extent in place of whatever parts of others it covers.
void extents_replace(extent_vec *extents, struct extent extent);
void extents_remove(extent_vec *extents, struct extent extent);
