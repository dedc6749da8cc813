// The comment that a saved result starts with, in its first file.
#pragma once

#include "autodd/model/candidate.h"

// Where it goes: after whatever has to come first.
size_t preamble_offset(const char *text);
// A new candidate, whose other bytes keep their origins. `preamble` may be NULL.
struct candidate *candidate_with_preamble(const struct candidate *candidate, const char *preamble);
