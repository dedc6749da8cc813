// The order in which a reduction does things.
#pragma once

#include "autodd/reduction.h"

// Reduces the current candidate as far as it goes, unless the search stops first.
void phases_run(struct reduction *reduction, bool resumed);
