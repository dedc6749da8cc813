#include "autodd/testers/local/oracle.h"

#include <math.h>
#include <stdint.h>

#include "autodd/testers/local/jit.h"
#include "autodd/testers/local/program.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"

// A sequential probability ratio test tells the input's rate of failure from this fraction of it.
#define RARER 0.25
#define ODDS_TO_KEEP 300.0
#define ODDS_TO_DROP 12.0

#define SHORT_BOUND_FRACTION 0.1
#define SHORT_BOUND_LEAST 1.0

// A test that runs a program spends most of its time building it.
enum { LANES_PER_GPU = 4, GATED_LANES_PER_GPU = 2 * GATED_RUNS_PER_GPU };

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
        .level_count = 1,
        .rate = 1,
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
    command_release(&oracle->validator);
    command_release(&oracle->quick_validator);
    sandbox_layout_release(&oracle->layout);
    signature_release(&oracle->signature);
    replay_release(&oracle->replay);
    fork_plan_free(oracle->forks);
    gpus_free(oracle->run.gpus);
    rebuild_free(oracle->run.plain);
    rebuild_free(oracle->run.reference);
    free(oracle->run.sanitizer_path);
    free(oracle->run.objections);
    strlist_release(&oracle->run.reference_flags);
    strlist_release(&oracle->run.warnings);
}

bool oracle_mend_shortcut(struct oracle *oracle) {
    unsigned before = oracle->run.shortcut_guards;
    oracle->run.shortcut_guards |= oracle->run.objections ? *oracle->run.objections : 0;
    return oracle->run.shortcut_guards != before;
}

static int lanes_given(const struct oracle *oracle, int per_gpu) {
    int lanes = oracle->run.gpus ? per_gpu * (int)oracle->run.gpus->names.len : 0;
    return lanes && lanes < oracle->worker_count ? lanes : oracle->worker_count;
}

int oracle_lanes(const struct oracle *oracle) {
    return lanes_given(oracle, oracle->run.has_gate ? GATED_LANES_PER_GPU : LANES_PER_GPU);
}

int oracle_real_lanes(const struct oracle *oracle) {
    return lanes_given(oracle, LANES_PER_GPU);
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

bool oracle_run_validator(const struct oracle *oracle, struct worker *worker, const struct command *validator,
                          struct observation *observation) {
    struct strlist argv = {0};
    command_expand(validator, oracle->layout.file, SANDBOX_SCRATCH, &argv);
    // Another compiler may well be slower than one that fails early.
    struct limits limits = {.timeout = fmax(60, 3 * oracle->limits.timeout)};
    bool ok = worker_run(worker, &(struct launch){.argv = argv.items, .limits = limits}, observation);
    strlist_release(&argv);
    return ok;
}

static bool is_valid(const struct oracle *oracle, struct worker *worker, const struct test *test,
                     struct observation *observation) {
    const struct command *validator =
        oracle->levels[test->level].quick_clang ? &oracle->quick_validator : &oracle->validator;
    struct observation check = {0};
    bool valid = !validator->words.len || oracle_run_validator(oracle, worker, validator, &check);
    if (!valid) { // its complaints are the ones that explain the verdict
        observation_release(observation);
        *observation = check;
    } else {
        observation_release(&check);
    }
    return valid;
}

static bool fails_once(const struct oracle *oracle, struct worker *worker, const struct test *test,
                       struct observation *observation) {
    observation_release(observation);
    if (oracle->spec.run)
        return program_fails(oracle, worker, test, observation);
    if (!oracle_stage(oracle, worker, test))
        return false;
    oracle_compile(oracle, worker, test, observation);
    return signature_matches(&oracle->signature, observation, oracle->levels[test->level].replayed);
}

// Each candidate is held against the input's own rate, so that small losses cannot add up.
static bool fails_as_often(const struct oracle *oracle, struct worker *worker, const struct test *test,
                           struct observation *observation) {
    double rate = oracle->rate, odds = 1;
    while (odds < ODDS_TO_KEEP && odds > 1 / ODDS_TO_DROP && !worker_stopped(worker))
        odds *= fails_once(oracle, worker, test, observation) ? 1 / RARER : (1 - rate) / (1 - rate * RARER);
    return odds >= ODDS_TO_KEEP;
}

static enum verdict judge(const struct oracle *oracle, struct worker *worker, const struct test *test,
                          bool repeat, struct strbuf *output) {
    struct observation observation = {0};
    bool kept = !oracle->spec.run ||
                (oracle_stage(oracle, worker, test) && build_for_test(oracle, worker, test, &observation));
    kept = kept && (repeat ? fails_as_often : fails_once)(oracle, worker, test, &observation) &&
           is_valid(oracle, worker, test, &observation);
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
    return judge(oracle, worker, test, oracle->rate < 1, output);
}

enum verdict oracle_sample(const struct oracle *oracle, struct worker *worker, const struct test *test) {
    return judge(oracle, worker, test, false, NULL);
}
