// irdump's commands, and what its help says of each.
#pragma once

#include "common/options/table.h"

enum command {
    COMMAND_DUMP,
    COMMAND_LIST,
    COMMAND_SHOW,
    COMMAND_STATS,
    COMMAND_LOOPS,
    COMMAND_PASSES,
    COMMAND_DIFF,
    COMMAND_HTML,
    COMMAND_COUNT
};

extern const struct command_row irdump_commands[COMMAND_COUNT + 1];
