// The program that a launch's reduction ends with, and what is said of it.
#pragma once

#include "autodd/launch/state.h"

struct launch_size {
    uint64_t blocks, data_bytes, code_lines;
};

struct launch_account {
    const char *input, *output;
    double started;
    struct sighting fault; // of the input
    unsigned grid[3];
    struct launch_size before;
};

// Says what will be kept.
struct launch_account account_open(const struct launch_state *state, const char *input, const char *output,
                                   double started);
// Writes the program, builds and runs it, and says what it shows.
bool account_close(const struct launch_account *account, struct launch_state *state, struct error *error);
