// Failures that show only when the program runs: --run, --sanitizer and --differs-from.
#pragma once

#include "autodd/testers/local/builds.h"

struct run_order {
    enum build build;
    const char *tool; // one of compute-sanitizer's, with any options; or NULL
    double seconds;   // that such a run of the input took, if it is not the kind that shows the failure
    bool frees_nothing;
    bool is_guard;   // it may find what the program's own process would end too soon to show
    bool may_be_cut; // the input's was, so it need not end
};

// A zeroed one is empty.
struct run {
    struct observation observation; // its output starts with the tool's log
    struct faults faults;
    size_t log_bytes; // in a resident
};

void run_release(struct run *run);

// Starts those that the first tests will need; see resident.h.
void program_start_residents(struct oracle *oracle, const struct worker *worker);
// Runs a build of the staged text, in place of what `run` held, and returns whether it succeeded.
bool program_run(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 struct run_order order, struct run *run);
// Whether a run under the failure's own tool, or under none, shows its part of the failure.
bool program_shows_failure(const struct oracle *oracle, const struct test *test, const char *tool,
                           const struct run *run);
// Starts the run's output with a line on its kept fault, if it has that, in the form of a compiler's error.
void program_put_fault_first(const struct oracle *oracle, const struct test *test, struct run *run);
// Runs what was built, and returns whether the failure showed. With `guarded`, nothing else may go wrong.
bool program_fails(const struct oracle *oracle, struct worker *worker, const struct test *test, bool guarded,
                   struct observation *observation);
