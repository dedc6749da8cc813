// The login node's oracle runs nothing. It is a likeness of the agents' oracles, with all that the rest of
// autodd reads of one: for the result's comment, the report and the state.
#pragma once

#include "autodd/testers/local/oracle.h"
#include "autodd/testers/slurm/wire.h"

// What calibration has found. `texts` keeps the strings that the likeness only borrows.
void wire_lessons(struct wire *wire, struct oracle *oracle, struct strlist *texts);
// What an errand may have changed.
void wire_changes(struct wire *wire, struct oracle *oracle);
// The other way: what the likeness knows, and every agent is to go by. No test may be running.
void wire_ruling(struct wire *wire, struct oracle *oracle);
