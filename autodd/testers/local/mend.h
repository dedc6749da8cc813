// What is done about a shortcut once the real command has disagreed with it.
#pragma once

#include "autodd/testers/local/oracle.h"

// Removes the likeliest cause, and returns whether there was one. `sound` is known to fail under the real
// command. No test may be running.
bool mend_shortcut(struct oracle *oracle, const struct candidate *sound);
