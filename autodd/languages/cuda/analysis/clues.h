// What the failure's message says must stay. Tokens on a line that it cites, and functions that it names, are
// hot; so is every use of a function that holds a hot token. That marks the paths down to the failure.
#pragma once

#include "autodd/languages/cuda/analysis/unit.h"

// A zeroed one is empty.
struct clues {
    struct number_map origins; // of tokens
    bool counts_registers;     // the failure is that a callee needs more than its kernel may have
    bool is_race;
};

void clues_read(struct clues *clues, const struct unit *unit, const char *output, size_t len);
void clues_release(struct clues *clues);
// For each token, the number of hot ones before it. NULL if none is hot. The caller frees it.
uint32_t *clues_count_hot(const struct clues *clues, const struct unit *unit);
