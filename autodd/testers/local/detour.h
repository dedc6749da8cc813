// A stray access ends its thread, and so hides whatever would have gone wrong after it. This rewrites nvcc's
// PTX so that the accesses of one line go to harmless memory instead, unless they are wrong in another way.
#pragma once

#include "autodd/testers/local/faults.h"

// What one read of the line after another finds. Between them, these take both sides of most branches on a
// value or on a difference of two.
enum detour_values { DETOUR_RISING, DETOUR_FALLING, DETOUR_ZEROS };

struct detour {
    const struct fault *fault; // NULL for none
    enum detour_values values;
};

// Whether the fault is such an access, and its line is known.
bool detour_can_avoid(const struct fault *fault);
// Whether it is only misaligned. It then goes to the aligned address below, whose bounds and contents count.
bool detour_realigns(const struct fault *fault);
void detour_ptx(const struct strbuf *ptx, struct detour detour, struct strbuf *out);
