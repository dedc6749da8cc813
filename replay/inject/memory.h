// The program's allocations that a kernel can reach.
#pragma once

#include "replay/bundle/pointers.h"

// The caller releases the list.
extent_vec memory_list(void);
// Whether the program was given other memory in place of this allocation of a graph.
bool memory_has_stand_in(uint64_t address);

// Puts the extent in place of whatever parts of others it covers.
void extents_replace(extent_vec *extents, struct extent extent);
void extents_remove(extent_vec *extents, struct extent extent);
