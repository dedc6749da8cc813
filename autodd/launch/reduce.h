// autodd BUNDLE and autodd -- PROGRAM: from a launch that faults to a small program that does.
#pragma once

#include "autodd/options.h"

// Whether the options ask for that, and not for a file to be reduced.
bool launch_is_wanted(const struct options *options);
// Returns the exit status.
int launch_reduce(const struct options *options);
