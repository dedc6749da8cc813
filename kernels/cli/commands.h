// The commands of kerf-attn, and what its help says of each.
#pragma once

#include "common/options/table.h"

enum command {
    COMMAND_CHECK = 1,
    COMMAND_BENCH,
    COMMAND_TRAITS,
    COMMAND_EMIT,
    COMMAND_PRECOMPILE,
    COMMAND_TRACE,
    COMMAND_REPRO,
    COMMAND_COUNT
};

extern const struct command_row attn_commands[COMMAND_COUNT + 1];

enum { EXIT_SKIPPED = 77 };

struct options;

// Each returns the exit status.
int command_check(struct options *options);
int command_bench(struct options *options);
int command_precompile(struct options *options);
int command_traits(struct options *options);
int command_emit(struct options *options);
int command_trace(struct options *options);
int command_repro(struct options *options);
