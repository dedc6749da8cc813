// The check that keeps "the compiler rejects valid code" about valid code: clang must accept it.
#pragma once

#include "autodd/oracle/command.h"

// Makes two clang commands with the language flags of `command`: a full check of host and device code, and a
// quick one that does without CUDA's headers. Both refer to files that this writes in `dir`.
bool validity_commands(const struct command *command, const char *dir, struct command *full,
                       struct command *quick, struct error *error);
