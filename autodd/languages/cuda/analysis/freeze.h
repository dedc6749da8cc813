// Comments that protect code. "autodd: freeze" protects the statement or declaration that starts on its line,
// or else the next one; "autodd: freeze-start" protects everything up to "autodd: end-freeze".
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

// Adds the protected bytes, with the comments themselves, in order and without overlap.
void find_frozen(const struct unit *unit, span_vec *frozen);
