// kerf-replay's command line.
#pragma once

#include "replay/export/export.h"
#include "replay/record/record.h"

enum command { COMMAND_RECORD, COMMAND_RUN, COMMAND_SHOW, COMMAND_EXPORT };

struct options {
    enum command command;
    const char *bundle;
    char **program;
    const char *output, *kernel, *launch, *fences, *with, *dtype, *json;
    enum code_form form; // CODE_FORMS unless it was given
    double rtol, atol;
    int runs;
    bool apart;
};

enum { OPTIONS_READY = -1 };

// Returns OPTIONS_READY, or the status to exit with.
int options_parse(struct options *options, int argc, char **argv);
