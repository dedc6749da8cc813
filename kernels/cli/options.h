// The options of the subcommands. One table holds them all, and says which subcommands take each.
#pragma once

#include "kernels/cli/commands.h"
#include "kernels/cli/subject/subject.h"

// Which cases were asked for.
struct selection {
    struct strlist lines, filters, excludes;
    const char *dtype, *head_dim, *with;
    int sample;
    bool causal, list, keys;
};

struct options {
    enum command command;
    struct selection selection;
    struct suite suite; // the chosen cases, the tunings and the limits
    char **operands;    // of a subcommand that takes no tables
    int operand_count;
    const char *arch, *json, *junit, *output;
    bool tune, no_shrink;
    struct subject_choice subject;
    const char *conventions[CONVENTIONS]; // as given, or NULL
    int explain;                          // how many failures to shrink and explain
};

// Returns OPTIONS_READY, or the status to exit with. Release the options either way.
int options_parse(struct options *options, int argc, char **argv);
void options_release(struct options *options);
