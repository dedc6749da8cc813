// Whether tidy C++ has a space before a token, when it does not start a line.
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

bool wants_space_before(const struct unit *unit, uint32_t t);
