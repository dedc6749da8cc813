// Valid in, valid out: the commands that a candidate must keep passing, which are clang's unless --valid-with
// names another.
#pragma once

#include "autodd/testers/local/calibrate.h"

// Whether a compiler seems to be what fails, so that its reader will want code that is valid and sound.
bool command_runs_a_compiler(const struct command *command);

// The input is staged.
enum calibration calibrate_validity(struct oracle *oracle, struct worker *worker,
                                    const struct candidate *input, struct findings *findings);
// Once the failure is known. MLIR's verifier says the same of a broken input as of a pass's broken output,
// and a tool such as mlir-opt, given no passes, tells them apart.
void calibrate_ir_validity(struct oracle *oracle, struct findings *findings);
// How many of the checks shortcuts may leave to the confirmations, until one of those hears an objection.
int validity_checks_to_spare(const struct oracle *oracle, const char *first_output);
// For the staged text. If it is not valid, the complaints replace `output`.
bool validity_holds(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct strbuf *output);
