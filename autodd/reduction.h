// One reduction, from the first run of the command to the saved result.
#pragma once

#include "autodd/search/search.h"
#include "autodd/state.h"
#include "autodd/task.h"
#include "autodd/testers/local/errand.h"

enum { EXIT_REDUCED = 0, EXIT_NO_FAILURE = 1, EXIT_INTERRUPTED = 130 };

struct reduction {
    const struct options *options;
    struct task *task;
    struct oracle oracle;

    struct tester *cluster; // with --slurm, from the first runs on
    struct tester *tester;
    struct search search;
    struct progress progress;
    bool searching; // `tester` and `search` are set up
    double started;

    char *signature, *toolchain, *preamble, *state_path;
    char *input_quote, *result_quote; // the failure in the tool's words, or NULL; see evidence.h
    struct strlist strays;            // where the other failures are saved, in the oracle's order
    struct command command;           // with the flags that are left
    struct candidate *saved;
    char *merged;       // where a project's result is as one file, if that fails too
    size_t merged_into; // the file that it stands in for
    uint64_t identity;
    bool expanded;
    double earlier_seconds; // of the runs that this one resumes
};

// Prints what goes wrong, and returns the exit status. `started` is when the time limit began.
// Release the reduction either way.
int reduction_run(struct reduction *reduction, struct task *task, const struct options *options,
                  double started);
void reduction_release(struct reduction *reduction);

// Runs an errand where the tests run. Release one that gives text.
struct errand reduction_ask(struct reduction *reduction, enum errand_kind kind,
                            const struct candidate *candidate);
