// The oracle says whether a candidate still fails as the input did. Once it is calibrated, any number of
// threads may use it, each with a worker of its own.
#pragma once

#include "autodd/model/tester.h"
#include "autodd/testers/local/fork_server.h"
#include "autodd/testers/local/gpus.h"
#include "autodd/testers/local/printout.h"
#include "autodd/testers/local/rebuild.h"
#include "autodd/testers/local/replay.h"
#include "autodd/testers/local/signature.h"

// What the user asked for. Zero or NULL means "not given".
struct failure_spec {
    const char *err_msg, *err_regex;
    double hang_seconds, memory_mb, timeout;
    bool run;
    const char *sanitizer;    // a tool of compute-sanitizer
    const char *differs_from; // flags
    struct tolerance tolerance;
    const char *valid_with;
    int samples; // runs that measure how often the input fails
    bool fresh_nvrtc, no_shortcuts;
};

// The shortcuts that a level takes.
struct level {
    bool replayed;
    bool forked; // see fork_server.h
    enum prelude prelude;
    bool short_bound; // a fraction of --hang
    bool quick_clang;
    bool unsymbolized; // LLVM prints its stack dump without running llvm-symbolizer
    bool fewer_guards; // only run_setup.shortcut_guards
    bool incremental;  // a build tree rebuilds only what has changed
    bool rebuilt;      // see rebuild.h
    bool one_queue;    // programs get one hardware queue, which starts CUDA sooner
};

_Static_assert(PRELUDE_COUNT + 1 <= MAX_LEVELS, "each prelude is a level");

// How the failure shows when a program runs.
struct run_setup {
    struct gpus *gpus;
    struct limits limits;
    char *sanitizer_path;
    const char *sanitizer_tool; // if the failure needs one
    struct strlist reference_flags;
    struct rebuild *plain, *reference; // NULL unless nvcc builds them
    bool has_gate;                     // in those; see struct gate
    double turn;
    enum poison poison;
    enum printout_match mismatch;
    // Sets of guards (see guards.h), a bit for each: those that work here, those that the shortcut applies
    // too, and those that have objected to some candidate.
    unsigned guards, shortcut_guards;
    atomic_uint *objections;
    struct strlist warnings; // of undefined behaviour, that the input's build has already
};

struct oracle {
    struct failure_spec spec;
    struct command command;
    struct sandbox_layout layout;
    char *dir; // holds the sandboxes
    struct worker *workers;
    int worker_count;

    struct signature signature;
    struct limits limits;
    bool verbose;
    struct replay replay;
    struct fork_plan *forks;
    struct command validator, quick_validator; // without words when there is none
    struct run_setup run;
    struct level levels[MAX_LEVELS];
    int level_count;
    double rate;          // at which the input fails
    double first_seconds; // of a real test
};

// The file that "{}" stands for.
static inline const struct source *test_file(const struct test *test) {
    return test->candidate->files.items[0];
}

// Takes over `command`. `scope` outlives the oracle.
// Release the oracle either way.
bool oracle_init(struct oracle *oracle, const struct failure_spec *spec, struct command command,
                 const struct scope *scope, int workers, struct error *error);
void oracle_release(struct oracle *oracle);

// After a shortcut has misled, mends it if a guard has objected that it lacks. No test may be running.
bool oracle_mend_shortcut(struct oracle *oracle);

// How many tests make headway at once: fewer than the workers, if they have to share GPUs.
int oracle_lanes(const struct oracle *oracle);
// The same for real tests, whose programs have no gate.
int oracle_real_lanes(const struct oracle *oracle);

// Replaces `output`, unless it is NULL, with what the test printed.
enum verdict oracle_test(const struct oracle *oracle, struct worker *worker, const struct test *test,
                         struct strbuf *output);

// The parts of a test, for calibration.

// Puts the candidate in the worker's sandbox.
bool oracle_stage(const struct oracle *oracle, struct worker *worker, const struct test *test);
// Runs the compiler, or whatever the command is, once.
void oracle_compile(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct observation *observation);
bool oracle_run_validator(const struct oracle *oracle, struct worker *worker, const struct command *validator,
                          struct observation *observation);
// A test without the repeats that a flaky failure needs.
enum verdict oracle_sample(const struct oracle *oracle, struct worker *worker, const struct test *test);
