// The commands, and what they share. Each returns the exit status.
#pragma once

#include "common/base/cli.h"
#include "common/base/str.h"
#include "irdump/built/profile.h"
#include "irdump/listing/comparison.h"
#include "irdump/stages/stages.h"
#include "irdump/views/options.h"

// A failed compile, a difference, a finding, or nothing that matches.
enum { EXIT_NEGATIVE = 1 };
enum { REPORT_FORMAT = 1, NAMES_SHOWN = 40 };

struct view {
    const struct options *options;
    struct printer *printer;
    struct dump *dump;
    struct target *target;
    const struct profile *profile; // or NULL
};

int view_templates(const struct view *view);
int view_template_body(const struct view *view);
int view_passes(const struct view *view);
// irdump as a compiler launcher: argv is the compiler's command.
int launch_compiler(char **argv);

// Makes the stage if need be, and flags the lines that the options select. The caller frees the flags and
// releases the listing; on failure there are no flags.
bool *view_load(const struct view *view, enum artifact stage, struct listing *listing, struct error *error);
// The SASS with the view's profile, and perhaps its live ranges. Release the listing either way.
bool view_load_sass(const struct view *view, struct listing *sass, bool with_live_ranges,
                    struct error *error);

struct launch_shape {
    int threads, dynamic_shared_bytes;
    bool is_assumed;
};

// From the options, else from a launch, else from the launch bound.
struct launch_shape launch_shape_of(const struct options *options, const struct kernel *kernel);

// Keeps the outputs off all that a dump reads. Stages may be added, so ask again before writing.
bool guard_inputs(const struct options *options, const struct dump *dump, struct error *error);
// Writes the report if --json asks for it, releases it, and returns `status` or that of the error.
int write_report(const struct options *options, json_t *report, int status);
// Both of those.
int view_finish(const struct view *view, json_t *report, int status);
// Says on stderr which step failed, what it printed, and how to shrink the file.
void report_failed_compile(const struct dump *dump);

// Returns how many lines it printed, and appends them to `json` unless that is NULL.
size_t print_listing(const struct view *view, const struct listing *listing, const bool *lines, json_t *json);
// In the unified form. Returns the same as JSON if --json asks for it, and otherwise NULL.
json_t *print_comparison(const struct view *view, const struct comparison *comparison);
// Says which filter left nothing, and returns EXIT_NEGATIVE.
int report_no_match(const struct view *view, const char *where);
// Says that --kernel matches none of these, and gives the first NAMES_SHOWN.
void report_kernel_names(const struct options *options, const struct strlist *names);
