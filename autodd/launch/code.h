// Other code for the launch, in the state's form.
#pragma once

#include "autodd/launch/state.h"

#define FREEZE_MARK " // autodd: freeze"

// Whether the cubin shows the target on the faulting line of the text. If so and it `adopts`, they become the
// bundle's code.
bool launch_try_code(struct launch_state *state, const char *text, struct blob cubin, bool adopts);
// Compiles the text first.
bool launch_adopt_text(struct launch_state *state, const char *text);
// The bundle's code with a comment at the end of the faulting line. The caller frees it.
char *launch_marked_code(const struct launch_state *state, const char *mark);
