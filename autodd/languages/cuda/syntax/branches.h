// Control statements whose way is known.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Leaves only the branch of an if that its condition takes, or nothing of a loop that is not entered.
void draft_known_condition(struct pass_context *c, uint32_t control, bool holds);
// Puts a loop's body in its place, with `value` for its counter. False unless it has one that only it
// changes.
bool draft_single_round(struct pass_context *c, uint32_t loop, const char *value);
// The variable that a for loop declares, or 0.
uint32_t counter_of(const struct unit *unit, uint32_t loop);
// Whether all of a statement runs every time.
bool has_no_branches(const struct unit *unit, const struct node *statement);
// The token past the statements that only `n` leads to: those up to the next label or directive.
uint32_t end_of_sequel(const struct unit *unit, uint32_t n);
