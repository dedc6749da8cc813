// The stages of a launch's reduction, in their order. Each leaves a bundle that shows the target.
#pragma once

#include "autodd/launch/state.h"

// Goes over to the most readable form of the code that still faults, and finds the faulting line in it.
// Where it can, it writes the faulting block's index into the code, and launches that block alone.
void launch_take_code(struct launch_state *state);
void launch_shrink_grid(struct launch_state *state);
// Puts zeros in place of the data that the fault does without. Sizes and pointers stay.
void launch_shrink_data(struct launch_state *state, double deadline);
void launch_shrink_code(struct launch_state *state);
// With a comment in the code.
void launch_mark_fault(struct launch_state *state);
