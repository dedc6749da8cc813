// All that one input stands for: a dump or a build's many, and the targets in them that the options pick.
#pragma once

#include "common/base/progress.h"
#include "irdump/views/view.h"

typedef VEC(struct target *) target_list;

struct scope {
    const struct options *options;
    struct printer *printer;
    const char *name;
    VEC(struct dump *) dumps;
    VEC(struct view) views;
    struct profile *profile; // or NULL
    bool is_build;
    bool borrows_dumps; // those of the other side of a diff
    bool is_incomplete; // a compile failed, which has been reported
};

// Opens options->inputs[side]; `first` is the first side, for the second. There may be no views, when no
// kernel matches. Release the scope either way.
bool scope_open(struct scope *scope, int side, const struct scope *first, struct error *error);
void scope_release(struct scope *scope);
// Says that no kernel matches, and names some. Returns EXIT_NEGATIVE.
int scope_report_no_match(const struct scope *scope);
// Makes artifacts, a bit for each, for the views from `index` on, several at a time. Call it for each view.
void scope_prepare(const struct scope *scope, size_t index, unsigned artifacts, struct progress *progress);
// Once the SASS has been loaded: fails if --profile fits none of it.
bool scope_check_profile(const struct scope *scope, struct error *error);
// As view_finish(), after that check.
int scope_finish(const struct scope *scope, json_t *report, int status);

// For scope_open().
bool takes_several_archs(const struct options *options);
// Adds a view of each target of the dump that the options pick.
bool scope_choose(struct scope *scope, struct dump *dump, int side, struct error *error);
// Gives the scope a dump of each CUDA file in a compilation database.
bool build_open(struct scope *scope, const char *database, struct error *error);

// The table of `irdump list`.
void print_kernel_list(const struct scope *scope);

// The commands that may look at several targets. Each returns the exit status.
int view_summary(const struct scope *scope);
int view_list(const struct scope *scope);
int view_show(const struct scope *scope);
int view_stats(const struct scope *scope);
int view_loops(const struct scope *scope);
int view_html(const struct scope *scope);
int view_diff(const struct scope *first, const struct scope *second);
// A side that is a saved report has only a name.
int view_regressions(const struct scope *a, const struct scope *b);
