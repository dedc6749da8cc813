// The command line, parsed. One struct serves every command; options.c says which takes what.
#pragma once

#include "irdump/listing/selection.h"
#include "irdump/stages/request.h"
#include "irdump/views/printer.h"

enum command {
    COMMAND_DUMP,
    COMMAND_SHOW,
    COMMAND_PASSES,
    COMMAND_DIFF,
    COMMAND_STATS,
    COMMAND_HTML,
    COMMAND_LIST,
    COMMAND_LOOPS,
    COMMAND_COUNT
};

enum { UNSET = -1 };

struct options {
    enum command command;
    bool help;
    const char *inputs[2];
    struct strlist program; // to run in place of an input; inputs[0] is then its name
    const char *dump_dir;   // NULL: FILE.irdump, here
    const char *page_path;  // of `html`
    const char *json_path, *profile_path;
    struct request_options request;
    struct filter filter;
    const char *kernel_pattern; // as typed
    struct regex *module;       // NULL: all
    int card;                   // the compute capability that --gpu names, or 0
    enum color_choice color;
    int stage; // an enum artifact, or UNSET
    bool all, host, raw, mangled, no_pager, no_source, changed, exact, live, resources;
    const char *after, *body, *find, *test;
    int depth, at, diff_at, first_pass, last_pass, context, block_size, dynamic_shared, snapshots; // or UNSET
    unsigned fail_on; // a bit for each finding_kind
    struct arena arena;
};

// Returns 0, or the exit status after reporting bad usage. Release the options either way.
int options_parse(struct options *options, int argc, char **argv);
void options_release(struct options *options);

extern const char *const command_names[COMMAND_COUNT];
void print_help(enum command command);
