// The part of a cut that finds something to stand in for a value whose definition is gone.
#pragma once

#include "autodd/languages/ssa/cut.h"

static inline struct cut_name *cut_state_of(struct ir_cut *cut, uint32_t name) {
    if (cut->names[name].cut != cut->number)
        cut->names[name] = (struct cut_name){.cut = cut->number};
    return &cut->names[name];
}

// The text for the value's uses. It is its own name if the value is defined anew.
const char *cut_stand_in(struct ir_cut *cut, uint32_t name);
// Writes the new parameters of one function, and leaves the others in the list.
void cut_add_parameters(struct ir_cut *cut);
