// The commands, and what they share. Each returns the exit status.
#pragma once

#include "common/base/cli.h"
#include "common/base/str.h"
#include "irdump/listing/comparison.h"
#include "irdump/stages/stages.h"
#include "irdump/views/options.h"

// A failed compile, a difference, a finding, or nothing that matches.
enum { EXIT_NEGATIVE = 1 };

struct view {
    const struct options *options;
    struct printer *printer;
    struct dump *dump;
    struct target *target;
};

int view_summary(const struct view *view);
int view_show(const struct view *view);
int view_templates(const struct view *view);
int view_template_body(const struct view *view);
int view_passes(const struct view *view);
int view_stats(const struct view *view);
int view_html(const struct view *view);
int view_diff(const struct view *a, const struct view *b);
// irdump as a compiler launcher: argv is the compiler's command.
int launch_compiler(char **argv);

// Makes the stage if need be, and flags the lines that the options select. The caller frees the flags and
// releases the listing; on failure there are no flags.
bool *view_load(const struct view *view, enum artifact stage, struct listing *listing, struct error *error);
// Keeps the outputs off all that the view reads. Stages may be added, so a view asks again before it writes.
bool view_guard_inputs(const struct view *view, struct error *error);
// Writes the report if --json asks for it, releases it, and returns `status` or that of the error.
int view_finish(const struct view *view, json_t *report, int status);
// Says on stderr which step failed, what it printed, and how to shrink the file.
void report_failed_compile(const struct dump *dump);

// Returns how many lines it printed, and appends them to `json` unless that is NULL.
size_t print_listing(const struct view *view, const struct listing *listing, const bool *lines, json_t *json);
// In the unified form. Returns the same as JSON if --json asks for it, and otherwise NULL.
json_t *print_comparison(const struct view *view, const struct comparison *comparison);
// Says which filter left nothing, and returns EXIT_NEGATIVE.
int report_no_match(const struct view *view, const char *where);
