// What running a piece of code may change, as far as its tokens tell.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Whether the variable that is named at `t`, or a member or an element of it, may be changed there.
bool is_written_at(const struct pass_context *c, uint32_t t);
// Whether it does more than give a value. The file's own functions are looked into, to a bound.
bool has_effects(const struct pass_context *c, struct span range);
// Whether nothing that `value` names is written in `range`.
bool stays_the_same(const struct pass_context *c, struct span value, struct span range);
