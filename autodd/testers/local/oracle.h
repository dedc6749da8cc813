// The oracle says whether a candidate still fails as the input did. Once it is calibrated, any number of
// threads may use it, each with a worker of its own.
#pragma once

#include "autodd/model/tester.h"
#include "autodd/testers/local/fingerprint.h"
#include "autodd/testers/local/fork_server.h"
#include "autodd/testers/local/gpus.h"
#include "autodd/testers/local/guard_set.h"
#include "autodd/testers/local/kept_fault.h"
#include "autodd/testers/local/printout.h"
#include "autodd/testers/local/rebuild.h"
#include "autodd/testers/local/replay.h"
#include "autodd/testers/local/residents.h"
#include "autodd/testers/local/signature.h"
#include "autodd/testers/local/soundness.h"
#include "autodd/testers/local/strays.h"

// What an earlier calibration of the same failure learnt. A zeroed one knows nothing.
struct known_failure {
    const char *words; // of signature_describe()
    double rate;
    unsigned guards; // guard_set.in_shortcut
};

// What the user asked for. Zero or NULL means "not given".
struct failure_spec {
    const char *err_msg, *err_regex;
    double hang_seconds, memory_mb, timeout;
    bool run;
    const char *sanitizer;    // a tool of compute-sanitizer
    const char *differs_from; // flags
    struct tolerance tolerance;
    const char *valid_with;
    int samples;           // runs that measure how often the input fails
    int simulated_workers; // whom the oracle's one worker plays in turn
    bool fresh_nvrtc, no_shortcuts, no_guards;
    bool standalone;            // library headers are going to be inlined
    struct known_failure known; // read only while calibrating
};

// The shortcuts that a level takes.
struct level {
    bool replayed;
    bool forked; // see fork_server.h
    enum prelude prelude;
    bool short_bound;     // a fraction of --hang
    int spared_checks;    // how many of validity.checks it leaves out, from the last
    bool hoists_includes; // clang reads them all first, which may hide a use that comes too early
    bool fewer_guards;    // only guard_set.in_shortcut
    bool unsymbolized;    // LLVM prints its stack dump without running llvm-symbolizer
    bool incremental;     // a build tree rebuilds only what has changed
    bool rebuilt;         // see rebuild.h
    bool one_queue;       // programs get one hardware queue, which starts CUDA sooner
    bool resident;        // programs are libraries; see resident.h
    bool rechecked;       // a resident's success must show at PROCESS_LEVEL too
};

// The search does not know of it. It is a program's shortcut without the residents.
enum { PROCESS_LEVEL = MAX_LEVELS - 1 };

_Static_assert(PRELUDE_COUNT + 1 <= MAX_LEVELS, "each prelude is a level");

// How the failure shows when a program runs.
struct run_setup {
    struct candidate *input; // of the calibration
    struct gpus *gpus;
    struct limits limits;
    char *sanitizer_path;
    const char *sanitizer_tool; // if the failure needs one
    struct kept_fault *fault;   // what that finds, or NULL
    bool also_alone;            // the signature is of a run without the tool
    const char *line_flag;      // for every build, so that the tool names lines; or NULL
    struct strlist reference_flags;
    struct rebuild *plain, *reference; // NULL unless nvcc builds them
    struct rebuild *library;           // NULL unless nvcc builds it
    struct residents *residents;       // NULL unless they suit the program
    double resident_seconds;           // of the input's failing run in one
    bool may_flood;                    // that run did, or nearly; see residents.h
    bool clang_builds_hosts;           // of the libraries
    char *guest;                       // the object that is linked into a library, or NULL; see guest.inc
    char *gate;                        // the object that is linked in, or NULL; see gate.inc
    bool has_gate;                     // programs use it to wait; see struct gate
    bool is_steady;                    // several runs at once on a GPU have all shown the failure
    bool shares_gpus;
    bool has_spare_cores; // as many as there are workers
    double turn;
    enum poison poison;
    enum printout_match mismatch;
    struct guard_set guards;
    struct fingerprint_set *passed; // programs that have shown the failure and passed the shortcut's guards
};

// See validity.h.
struct validity {
    struct command checks[2];  // without words when there is none; the second is for the host's side of CUDA
    struct command bare_check; // the first without its file, if includes can be precompiled for it
    _Atomic uint64_t *newest_includes; // the key of the only ones that are kept precompiled
    bool is_clang;
    VEC(size_t) other_files; // of a project: those after the first that clang accepted too
    double timeout;
    atomic_int *objected; // how many checks it takes to hear the latest objection
    struct fingerprint_set
        *passed; // hashes of candidates that have passed the first check, and keys of includes seen there
};

struct oracle {
    struct failure_spec spec;
    struct command command;
    struct sandbox_layout layout;
    char *dir; // holds the sandboxes
    struct worker *workers;
    int worker_count;
    int width; // how many workers to plan for

    struct signature signature;
    struct limits limits;
    bool verbose;
    struct replay replay;
    struct replay_caches caches;
    struct fork_plan *forks;
    struct validity validity;
    struct soundness *soundness; // NULL when anything goes
    struct strays *strays;
    struct run_setup run;
    struct level levels[MAX_LEVELS];
    int level_count;
    warm_up_keys early_warm_ups; // made during calibration
    double rate;                 // at which the input fails
    double first_seconds;        // of a real test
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

// How many tests make headway at once: fewer than the workers, if they have to share GPUs.
int oracle_lanes(const struct oracle *oracle);

// Replaces `output`, unless it is NULL, with what the test printed.
enum verdict oracle_test(const struct oracle *oracle, struct worker *worker, const struct test *test,
                         struct strbuf *output);

// The parts of a test, for calibration.

// Puts the candidate in the worker's sandbox.
bool oracle_stage(const struct oracle *oracle, struct worker *worker, const struct test *test);
// Runs the compiler, or whatever the command is, once.
void oracle_compile(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct observation *observation);
// Whether the failure shows in one run, whatever else may be wrong.
enum verdict oracle_sample(const struct oracle *oracle, struct worker *worker, const struct test *test);
