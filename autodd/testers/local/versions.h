#pragma once

#include "autodd/testers/local/command.h"

// The versions of the tools behind a command, on one line. The caller frees it.
char *command_versions(const struct command *command);
