// Whether a project's failure needs its files to be apart.
#pragma once

#include "autodd/reduction.h"

// Tries the saved result as one file. If that fails too, writes it beside the result, and sets
// reduction.merged. No test may be running.
bool merged_try(struct reduction *reduction, struct error *error);
