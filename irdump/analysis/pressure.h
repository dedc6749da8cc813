// The instruction at which a spilling kernel holds the most values, in registers and spilled, and the source
// lines that made those values.
#pragma once

#include "irdump/analysis/flow.h"

struct live_site {
    int file, line;
    int registers;
};

struct pressure {
    size_t peak;   // a line of the listing; 0 when nothing is spilled or live ranges are unknown
    int values;    // of 32 bits each
    int set_limit; // the count that a setmaxnreg before the peak asks for, or 0
    VEC(struct live_site) sites; // worst first
};

// For SASS.
void pressure_find(struct pressure *pressure, const struct flow *flow);
void pressure_release(struct pressure *pressure);
