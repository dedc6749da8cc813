// A stray access ends its thread, and so hides whatever would have gone wrong after it. This rewrites nvcc's
// PTX so that the accesses of one line go to harmless memory instead, unless they are wrong in another way.
#pragma once

#include "autodd/testers/local/faults.h"

struct detour {
    const struct fault *fault; // NULL for none
    bool values_fall;          // from one read of the line to the next, and the first is not 0
};

// Whether the fault is such an access, and its line is known.
bool detour_can_avoid(const struct fault *fault);
void detour_ptx(const struct strbuf *ptx, struct detour detour, struct strbuf *out);
