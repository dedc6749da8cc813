// The options of the subcommands. One table holds them all, and says which subcommands take each.
#pragma once

#include "kernels/cli/subject/subject.h"

enum command {
    FOR_CHECK = 1 << 0,
    FOR_BENCH = 1 << 1,
    FOR_PRECOMPILE = 1 << 2,
    FOR_TRAITS = 1 << 3,
    FOR_EMIT = 1 << 4,
    FOR_TRACE = 1 << 5,
    FOR_REPRO = 1 << 6,
};

struct options {
    struct suite suite; // the chosen cases, the tunings and the limits
    char **operands;    // of a subcommand that takes no tables
    int operand_count;
    const char *arch, *json, *junit, *output;
    bool tune, no_shrink;
    struct subject_choice subject;
    int explain; // how many failures to shrink and explain
};

struct usage {
    enum command command;
    const char *synopsis; // with a description
    const char *examples;
};

enum { OPTIONS_READY = -1 };

// Returns OPTIONS_READY, or else the exit status, as after --help or an error. Release the suite either way.
int options_parse(const struct usage *usage, int argc, char **argv, struct options *options);
