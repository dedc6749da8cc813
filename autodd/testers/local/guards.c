#include "autodd/testers/local/guards.h"

#include "autodd/testers/local/program.h"

void guard_runs_release(struct guard_runs *runs) {
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++)
        observation_release(&runs->runs[guard]);
    runs->objections = 0;
}

const char *guard_name(enum guard guard) {
    static const char *const names[GUARD_COUNT] = {
        [GUARD_UNSET] = "the check for unset memory",
        [GUARD_MEMCHECK] = "memcheck",
        [GUARD_RACECHECK] = "racecheck",
        [GUARD_INITCHECK] = "initcheck",
        [GUARD_REPEAT] = "a second run",
        [GUARD_HOST] = "the host compiler's sanitizers",
    };
    return names[guard];
}

struct trial {
    const struct oracle *oracle;
    const struct test *test;
    const struct strbuf *expected;
    struct guard_runs *runs;
    enum guard guards[GUARD_COUNT];
    bool thorough;
    atomic_uint objections;
};

static bool passes_guard(const struct trial *trial, struct worker *worker, enum guard guard) {
    const struct oracle *oracle = trial->oracle;
    struct observation *run = &trial->runs->runs[guard];
    const char *tool = SANITIZER_GUARDS >> guard & 1 ? guard_name(guard) : NULL;
    enum build build = guard == GUARD_HOST    ? BUILD_SANITIZED
                       : guard == GUARD_UNSET ? BUILD_POISONED
                                              : BUILD_REFERENCE;
    if (build != BUILD_REFERENCE && !build_one(oracle, worker, trial->test, build, run))
        return false;
    observation_release(run);
    return program_run(oracle, worker, trial->test, build, tool, run) &&
           printouts_compare(&run->printed, trial->expected, oracle->spec.tolerance, NULL) == PRINTOUTS_AGREE;
}

static bool apply_guard(void *context, struct worker *helper, size_t part) {
    struct trial *trial = context;
    bool passes = passes_guard(trial, helper, trial->guards[part]);
    if (!passes && !worker_stopped(helper))
        trial->objections |= 1U << trial->guards[part];
    return passes || trial->thorough;
}

void guards_run(const struct oracle *oracle, struct worker *worker, const struct test *test, unsigned guards,
                bool thorough, const struct strbuf *expected, struct guard_runs *runs) {
    struct trial trial = {oracle, test, expected, runs, .thorough = thorough};
    size_t count = 0;
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++)
        if (guards >> guard & 1)
            trial.guards[count++] = guard;
    worker_share_out(worker, count, apply_guard, &trial);
    runs->objections = trial.objections;
}

bool guards_pass(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 const struct strbuf *expected, struct strbuf *output) {
    const struct run_setup *setup = &oracle->run;
    unsigned guards = oracle->levels[test->level].fewer_guards ? setup->shortcut_guards : setup->guards;
    // racecheck is the slowest by far, and watches only shared memory.
    if (build_is_cheap(oracle, test, BUILD_REFERENCE) && !rebuild_may_share_memory(setup->reference, worker))
        guards &= ~(1U << GUARD_RACECHECK);
    struct guard_runs runs = {0};
    guards_run(oracle, worker, test, guards, false, expected, &runs);
    unsigned objections = runs.objections;
    guard_runs_release(&runs);
    *setup->objections |= objections;
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++)
        if (objections >> guard & 1)
            strbuf_addf(output, "error: undefined behaviour, by %s\n", guard_name(guard));
    return !objections && !worker_stopped(worker);
}
