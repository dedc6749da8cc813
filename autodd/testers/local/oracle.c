#include "autodd/testers/local/oracle.h"

#include <math.h>
#include <stdint.h>

#include "autodd/testers/local/jit.h"
#include "autodd/testers/local/program.h"
#include "autodd/testers/local/validity.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"

// A sequential probability ratio test tells the input's rate of failure from this fraction of it.
#define RARER 0.25
#define ODDS_TO_KEEP 300.0
#define ODDS_TO_DROP 12.0

#define SHORT_BOUND_FRACTION 0.1
#define SHORT_BOUND_LEAST 1.0

enum { QUICKLY_READ_TOKENS = 50000 };

// A test that runs a program spends most of its time building it.
enum { LANES_PER_GPU = 4, GATED_LANES_PER_GPU = 2 * GATED_RUNS_PER_GPU, RESIDENT_LANES_PER_GPU = 32 };

static enum sandbox_style style_for(const struct failure_spec *spec, const struct command *command,
                                    const struct scope *scope) {
    if (command->kind == COMMAND_SCRIPT)
        return scope->top ? SANDBOX_COPY : SANDBOX_EMPTY;
    return command->kind == COMMAND_OTHER || spec->run || spec->valid_with ? SANDBOX_COPY : SANDBOX_LINKS;
}

bool oracle_init(struct oracle *oracle, const struct failure_spec *spec, struct command command,
                 const struct scope *scope, int workers, struct error *error) {
    *oracle = (struct oracle){
        .spec = *spec,
        .command = command,
        .workers = xcalloc((size_t)workers, sizeof *oracle->workers),
        .worker_count = workers,
        .width = spec->simulated_workers ? spec->simulated_workers : workers,
        .level_count = 1,
        .rate = 1,
        .validity.passed = fingerprint_set_create(),
        .run.passed = fingerprint_set_create(),
        .strays = strays_create(),
    };
    if (!sandbox_layout_init(&oracle->layout, style_for(spec, &command, scope), scope, error) ||
        !(oracle->dir = dir_make_temp("autodd", error)))
        return false;
    process_remove_at_exit(oracle->dir);
    struct strlist outputs = {0};
    command_outputs(&command, path_basename(oracle->layout.input), &outputs);
    strlist_add(&outputs, "a.out");
    for (size_t i = 0; i < outputs.len; i++)
        strlist_add(&oracle->layout.outputs, path_basename(outputs.items[i]));
    strlist_release(&outputs);
    return true;
}

void oracle_release(struct oracle *oracle) {
    residents_free(oracle->run.residents);
    replay_caches_release(&oracle->caches);
    for (int i = 0; i < oracle->worker_count; i++) {
        jit_stop(&oracle->workers[i]);
        fork_stop(&oracle->workers[i]);
        sandbox_release(&oracle->workers[i].sandbox);
    }
    if (oracle->dir)
        dir_remove_tree(oracle->dir);
    free(oracle->dir);
    free(oracle->workers);
    command_release(&oracle->command);
    command_release(&oracle->validity.checks[0]);
    command_release(&oracle->validity.checks[1]);
    command_release(&oracle->validity.bare_check);
    free(oracle->validity.newest_includes);
    free(oracle->validity.objected);
    fingerprint_set_free(oracle->validity.passed);
    vec_release(&oracle->validity.other_files);
    soundness_free(oracle->soundness);
    strays_free(oracle->strays);
    sandbox_layout_release(&oracle->layout);
    signature_release(&oracle->signature);
    replay_release(&oracle->replay);
    vec_release(&oracle->early_warm_ups);
    fork_plan_free(oracle->forks);
    candidate_release(oracle->run.input);
    gpus_free(oracle->run.gpus);
    rebuild_free(oracle->run.plain);
    rebuild_free(oracle->run.reference);
    rebuild_free(oracle->run.library);
    free(oracle->run.sanitizer_path);
    free(oracle->run.gate);
    free(oracle->run.guest);
    fingerprint_set_free(oracle->run.passed);
    kept_fault_free(oracle->run.fault);
    strlist_release(&oracle->run.reference_flags);
    guard_set_release(&oracle->run.guards);
}

int oracle_lanes(const struct oracle *oracle) {
    int per_gpu = oracle->run.residents  ? RESIDENT_LANES_PER_GPU
                  : oracle->run.has_gate ? GATED_LANES_PER_GPU
                                         : LANES_PER_GPU;
    int lanes = oracle->run.gpus ? per_gpu * (int)oracle->run.gpus->names.len : 0;
    return lanes && lanes < oracle->worker_count ? lanes : oracle->worker_count;
}

bool oracle_stage(const struct oracle *oracle, struct worker *worker, const struct test *test) {
    if (!worker->sandbox.file) {
        char *root = xformat("%s/%d", oracle->dir, (int)(worker - oracle->workers));
        worker->broken = !sandbox_create(&worker->sandbox, &oracle->layout, root, &worker->error);
        free(root);
    }
    if (!worker->broken)
        worker->broken = !sandbox_prepare(&worker->sandbox, test->candidate,
                                          oracle->levels[test->level].incremental, &worker->error);
    return !worker->broken;
}

static struct limits limits_at(const struct oracle *oracle, const struct level *level) {
    struct limits limits = oracle->limits;
    if (level->short_bound)
        limits.cpu_seconds =
            fmin(limits.cpu_seconds, fmax(SHORT_BOUND_LEAST, limits.cpu_seconds * SHORT_BOUND_FRACTION));
    return limits;
}

static void test_forked(const struct oracle *oracle, struct worker *worker, const struct test *test,
                        struct observation *observation) {
    struct fork_run run = fork_test(oracle->forks, worker, oracle->limits, test->is_trial, observation);
    if (signature_matches(&oracle->signature, observation, false) && !fork_is_trusted(oracle->forks, run)) {
        observation_release(observation);
        observation->end = PROCESS_INTERRUPTED;
        if (oracle_stage(oracle, worker, test))
            oracle_compile(oracle, worker, &(struct test){.candidate = test->candidate}, observation);
    }
    if (signature_matches(&oracle->signature, observation, false))
        fork_note_failure(oracle->forks, run);
}

void oracle_compile(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct observation *observation) {
    const struct level *level = &oracle->levels[test->level];
    struct limits limits = limits_at(oracle, level);
    if (level->forked) {
        test_forked(oracle, worker, test, observation);
        return;
    }
    if (level->replayed) {
        replay_test(&oracle->replay, worker, level->prelude, test_file(test)->text, test_file(test)->len,
                    limits, observation);
        return;
    }
    struct command own =
        test->flags ? command_with_flags(&oracle->command, test->flags) : (struct command){0};
    const struct command *command = test->flags ? &own : &oracle->command;
    if (command->kind == COMMAND_NVRTC) {
        if (test->flags) // a helper keeps the options that it started with
            jit_stop(worker);
        bool reuse = !oracle->spec.fresh_nvrtc && !test->flags;
        jit_compile(worker, &command->words, oracle->layout.file, reuse, limits, observation);
    } else {
        struct strlist argv = {0};
        command_expand(command, oracle->layout.file, SANDBOX_SCRATCH, &argv);
        if (command->kind == COMMAND_COMPILER)
            observation_begin_step(observation, path_basename(argv.items[0]));
        struct strlist env = {0};
        if (level->unsymbolized)
            strlist_add(&env, "LLVM_DISABLE_SYMBOLIZATION=1");
        struct launch launch = {
            .argv = argv.items, .env = &env, .limits = limits, .verbose = oracle->verbose};
        worker_run(worker, &launch, observation);
        worker->sandbox.is_built = observation_finished(observation);
        strlist_release(&env);
        strlist_release(&argv);
    }
    command_release(&own);
}

static bool fails_once(const struct oracle *oracle, struct worker *worker, const struct test *test,
                       bool guarded, struct observation *observation) {
    observation_release(observation);
    if (oracle->spec.run)
        return program_fails(oracle, worker, test, guarded, observation);
    if (!oracle_stage(oracle, worker, test))
        return false;
    oracle_compile(oracle, worker, test, observation);
    if (!signature_matches(&oracle->signature, observation, oracle->levels[test->level].replayed)) {
        if (guarded && oracle->command.kind != COMMAND_SCRIPT)
            strays_note_crash(oracle->strays, &oracle->signature, observation, test);
        return false;
    }
    if (oracle->levels[test->level].replayed)
        front_ends_note_failure(oracle->caches.front_ends, worker);
    // Without some flag, the compiler may say more.
    return !guarded || test->flags ||
           soundness_accepts_messages(oracle->soundness, WITNESS_COMMAND, &observation->output,
                                      &observation->output);
}

// Each candidate is held against the input's own rate, so that small losses cannot add up.
static bool fails_as_often(const struct oracle *oracle, struct worker *worker, const struct test *test,
                           struct observation *observation) {
    double rate = oracle->rate, odds = 1;
    for (bool has_failed = false;
         odds < ODDS_TO_KEEP && odds > 1 / ODDS_TO_DROP && !worker_stopped(worker);) {
        bool fails = fails_once(oracle, worker, test, !has_failed, observation);
        odds *= fails ? 1 / RARER : (1 - rate) / (1 - rate * RARER);
        has_failed |= fails;
    }
    return odds >= ODDS_TO_KEEP;
}

static bool is_built(const struct oracle *oracle, struct worker *worker, const struct test *test,
                     bool guarded, struct observation *build) {
    if (!oracle_stage(oracle, worker, test))
        return false;
    if (build_all(oracle, worker, test, guarded, build) >= 0) {
        if (guarded)
            strays_note_crash(oracle->strays, &oracle->signature, build, test);
        return false;
    }
    return !guarded ||
           soundness_accepts_messages(oracle->soundness, WITNESS_COMMAND, &build->output, &build->output);
}

static bool is_programs_input(const struct oracle *oracle, const struct test *test) {
    return oracle->run.input && test->candidate->hash == oracle->run.input->hash;
}

static bool fails_enough(const struct oracle *oracle, struct worker *worker, const struct test *test,
                         struct observation *observation) {
    if (oracle->rate < 1)
        return fails_as_often(oracle, worker, test, observation);
    uint64_t fingerprint = observation->fingerprint;
    // The guards took their baselines from the input in residents, and the first edits wait for its test.
    bool has_passed = fingerprint_set_has(oracle->run.passed, fingerprint) ||
                      (oracle->levels[test->level].resident && is_programs_input(oracle, test));
    // Only a run can say whether the same code is still that of the same statement.
    bool fails =
        (has_passed && !oracle->run.fault) || fails_once(oracle, worker, test, !has_passed, observation);
    if (fails && fingerprint)
        fingerprint_set_add(oracle->run.passed, fingerprint);
    return fails;
}

static bool fails_as_process(const struct oracle *oracle, struct worker *worker, const struct test *test,
                             struct observation *observation) {
    struct test alone = *test;
    alone.level = PROCESS_LEVEL;
    return is_built(oracle, worker, &alone, false, observation) &&
           fails_once(oracle, worker, &alone, false, observation);
}

// clang's check of validity misses a lost include as nvcc would, for less.
static bool host_is_accepted(const struct oracle *oracle, struct worker *worker, const struct test *test,
                             struct observation *observation) {
    if (!oracle->levels[test->level].resident || oracle->validity.is_clang)
        return true;
    struct observation check = {0};
    bool accepted = rebuild_check_host(oracle->run.library, worker, oracle->limits, &check);
    if (!accepted) {
        observation_release(observation);
        *observation = check;
    } else {
        observation_release(&check);
    }
    return accepted;
}

static bool passes_test(const struct oracle *oracle, struct worker *worker, const struct test *test,
                        struct observation *observation) {
    struct strbuf *why = &observation->output;
    if (test->part == ONLY_CHECKS)
        return oracle_stage(oracle, worker, test) && validity_holds(oracle, worker, test, why);
    // Reading a large text takes longer than many a test.
    bool reads_first = test->candidate->tokens < QUICKLY_READ_TOKENS;
    return (!reads_first || soundness_accepts_text(oracle->soundness, test->candidate, why)) &&
           (!oracle->spec.run || is_built(oracle, worker, test, true, observation)) &&
           fails_enough(oracle, worker, test, observation) &&
           (reads_first || soundness_accepts_text(oracle->soundness, test->candidate, why)) &&
           (test->part == ONLY_FAILURE || validity_holds(oracle, worker, test, why)) &&
           host_is_accepted(oracle, worker, test, observation) &&
           (!oracle->levels[test->level].rechecked || fails_as_process(oracle, worker, test, observation));
}

static enum verdict judge(const struct oracle *oracle, struct worker *worker, const struct test *test,
                          bool thorough, struct strbuf *output) {
    struct observation observation = {0};
    bool kept = thorough ? passes_test(oracle, worker, test, &observation)
                         : (!oracle->spec.run || is_built(oracle, worker, test, false, &observation)) &&
                               fails_once(oracle, worker, test, false, &observation);
    if (output) {
        strbuf_release(output);
        *output = observation.output;
        observation.output = (struct strbuf){0};
    }
    observation_release(&observation);
    return kept ? VERDICT_KEPT : worker_stopped(worker) ? VERDICT_CUT_SHORT : VERDICT_LOST;
}

enum verdict oracle_test(const struct oracle *oracle, struct worker *worker, const struct test *test,
                         struct strbuf *output) {
    enum verdict verdict = judge(oracle, worker, test, !test->is_trial, output);
    // The input is known to fail, so a GPU may have stalled. Were it believed, the shortcut would be given
    // up.
    bool is_in_doubt = verdict == VERDICT_LOST && test->level && is_programs_input(oracle, test);
    return is_in_doubt ? judge(oracle, worker, test, !test->is_trial, output) : verdict;
}

enum verdict oracle_sample(const struct oracle *oracle, struct worker *worker, const struct test *test) {
    return judge(oracle, worker, test, false, NULL);
}
