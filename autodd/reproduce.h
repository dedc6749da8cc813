// The command that a result gives for itself.
#pragma once

#include "autodd/reduction.h"

// One line for the shell that shows the result's failure when it is run in task.folder. The caller frees it.
char *reproduce_command(const struct reduction *reduction);
// The same for a file at `path`, with another form of the command.
char *reproduce_command_for(const struct reduction *reduction, const struct command *given, const char *path);
