// Puts a constant or a plain type in place of a declaration's uses.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Replaces a use. A number also takes the place of the calls, subscripts and members applied to it.
void draft_stand_in(struct pass_context *c, uint32_t use, bool is_value, const char *text);
