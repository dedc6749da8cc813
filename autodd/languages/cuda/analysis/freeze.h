// Comments that protect code. "autodd: freeze" protects the statement or declaration that starts on its line,
// or else the next one; "autodd: freeze-start" protects everything up to "autodd: end-freeze".
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

// The protected bytes, with the comments themselves.
void find_frozen(const struct unit *unit, byte_range_vec *frozen);
