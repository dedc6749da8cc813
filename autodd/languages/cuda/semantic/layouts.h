// A kernel that is launched by its address gets its arguments as bytes, so a field of theirs cannot go
// without moving those after it.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Whether node `n` is a field whose bytes have to stay, in a program that is run.
bool holds_a_place(const struct pass_context *c, uint32_t n);
// For each node, how many classes deep it is in such an argument: 1 for the argument's own class, and 0 for
// none. The caller frees it.
uint8_t *find_laid_out_classes(const struct unit *unit);
