// What ptxas and nvlink have made of each PTX. Many edits change none of it. Any number of threads may share
// one.
#pragma once

#include "autodd/testers/local/observation.h"

struct back_ends;

struct back_ends *back_ends_create(void);
void back_ends_free(struct back_ends *known); // accepts NULL

// Adds their steps to `observation`, if they are known for the PTX with this hash.
bool back_ends_recall(struct back_ends *known, uint64_t ptx, struct observation *observation);
// Steps that were cut short are not remembered.
void back_ends_remember(struct back_ends *known, uint64_t ptx, const struct observation *steps);
