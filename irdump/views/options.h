// The command line, parsed. One struct serves every command; options.c says which takes what.
#pragma once

#include "irdump/listing/selection.h"
#include "irdump/stages/request.h"
#include "irdump/views/commands.h"
#include "irdump/views/printer.h"

enum { UNSET = -1 };

struct options {
    enum command command;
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
    int stage;                  // an enum artifact, or UNSET
    bool all, host, raw, mangled, no_pager, no_source, changed, exact, live, resources;
    const char *after, *body, *find, *test;
    int depth, at, diff_at, first_pass, last_pass, context, block_size, dynamic_shared, snapshots; // or UNSET
    unsigned fail_on; // a bit for each finding_kind
    struct arena arena;
};

// Returns OPTIONS_READY, or the status to exit with. Release the options either way.
int options_parse(struct options *options, int argc, char **argv);
void options_release(struct options *options);
