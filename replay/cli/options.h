// kerf-replay's command line.
#pragma once

#include "common/options/table.h"
#include "replay/export/export.h"
#include "replay/record/record.h"

enum command { COMMAND_RECORD = 1, COMMAND_RUN, COMMAND_SHOW, COMMAND_EXPORT };

struct options {
    enum command command;
    const char *bundle;
    char **program;
    const char *output, *kernel, *launch, *with, *dtype, *json;
    enum fences fences;
    enum code_form form; // CODE_FORMS unless it was given
    double rtol, atol;
    int runs;
    bool apart;
};

// Returns OPTIONS_READY, or the status to exit with.
int options_parse(struct options *options, int argc, char **argv);
