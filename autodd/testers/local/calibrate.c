#include "autodd/testers/local/calibrate.h"

#include <math.h>
#include <string.h>

#include "autodd/model/language.h"
#include "autodd/testers/local/calibrate_program.h"
#include "autodd/testers/local/calibrate_rate.h"
#include "autodd/testers/local/side_runs.h"
#include "autodd/testers/local/validity.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/machine.h"
#include "common/base/parallel.h"

#define HANG_MARGIN 1.5
#define FIRST_TIMEOUT 300.0
#define LEAST_TIMEOUT 10.0
#define MEGABYTE ((size_t)1 << 20)

void findings_release(struct findings *findings) {
    strbuf_release(&findings->output);
    strlist_release(&findings->notes);
}

struct limits calibration_first_limits(const struct oracle *oracle, bool bounded) {
    const struct signature *signature = &oracle->signature;
    struct limits limits = {
        .timeout = oracle->spec.timeout ? oracle->spec.timeout : FIRST_TIMEOUT,
        .memory = machine_memory() / 4 * 3,
    };
    limits.wanted = signature->regex;
    limits.of_a_step = bounded && signature->bound && !signature->of_all_steps;
    if (bounded && signature->kind == SIGNATURE_HANG) {
        limits.cpu_seconds = signature->bound;
        limits.timeout = fmax(oracle->spec.timeout, 20 * signature->bound + 30); // however loaded the machine
    }
    if (bounded && signature->kind == SIGNATURE_MEMORY)
        limits.memory = (size_t)(signature->bound * (double)MEGABYTE);
    return limits;
}

struct limits calibration_limits(const struct oracle *oracle, const struct observation *first,
                                 double least_timeout) {
    struct limits limits = calibration_first_limits(oracle, true);
    if (oracle->signature.kind != SIGNATURE_HANG && !oracle->spec.timeout)
        limits.timeout = least_timeout + 8 * first->seconds;
    size_t ample = 2048 * MEGABYTE + 3 * first->peak_memory;
    if (oracle->signature.kind != SIGNATURE_MEMORY && ample < limits.memory)
        limits.memory = ample;
    return limits;
}

bool oracle_choose_signature(struct oracle *oracle, struct error *error) {
    const struct failure_spec *spec = &oracle->spec;
    struct signature *signature = &oracle->signature;
    if (spec->differs_from)
        *signature = (struct signature){.kind = SIGNATURE_DIFFERS, .pattern = spec->differs_from};
    else if (spec->hang_seconds)
        *signature = (struct signature){.kind = SIGNATURE_HANG, .bound = spec->hang_seconds};
    else if (spec->memory_mb)
        *signature = (struct signature){.kind = SIGNATURE_MEMORY, .bound = spec->memory_mb};
    else if (spec->err_msg)
        *signature = (struct signature){.kind = SIGNATURE_TEXT, .pattern = spec->err_msg};
    else if (spec->err_regex)
        *signature = (struct signature){.kind = SIGNATURE_REGEX, .pattern = spec->err_regex};
    else if (oracle->command.kind == COMMAND_SCRIPT)
        signature->kind = SIGNATURE_SCRIPT;
    signature->own_dir = oracle->dir;
    if (signature->kind == SIGNATURE_TEXT)
        return (signature->regex = regex_compile_literal(spec->err_msg, error)) ||
               error_prefix(error, "--err-msg");
    if (signature->kind == SIGNATURE_REGEX)
        return (signature->regex = regex_compile(spec->err_regex, error)) ||
               error_prefix(error, "--err-regex");
    return true;
}

static bool has_crlf(const char *script) {
    struct mapped_file text = {0};
    const char *end = file_map(script, &text, NULL) ? memchr(text.data, '\n', text.size) : NULL;
    bool found = end && end > text.data && end[-1] == '\r';
    file_unmap(&text);
    return found;
}

static void explain_no_failure(const struct oracle *oracle, const struct observation *run,
                               struct error *error) {
    const struct signature *signature = &oracle->signature;
    if (run->end == PROCESS_TIMED_OUT && signature->kind != SIGNATURE_HANG)
        error_set(
            error,
            "the command is still running after %g s: raise --timeout, or keep that with --hang SECONDS",
            oracle->limits.timeout);
    else if (run->end == PROCESS_OVER_MEMORY)
        error_set(error, "the command runs out of memory: keep that with --memory MB");
    else if (signature->kind == SIGNATURE_HANG)
        error_set(
            error,
            "no step of the command uses the %g s of CPU time that --hang asks for; all together use %.1f s",
            signature->bound, run->cpu_seconds);
    else if (signature->kind == SIGNATURE_MEMORY)
        error_set(error,
                  "no step of the command takes the %g MB that --memory asks for; all together take %zu MB",
                  signature->bound, run->peak_memory / MEGABYTE);
    else if (signature->kind == SIGNATURE_SCRIPT && has_crlf(oracle->command.words.items[0]))
        error_set(error,
                  "the test exits with status %d on the input, and its lines end with CRLF: save it with LF",
                  run->status);
    else if (signature->kind == SIGNATURE_SCRIPT)
        error_set(error, "the test exits with status %d on the input, and must exit with 0", run->status);
    else if (signature->kind != SIGNATURE_INFERRED)
        error_set(error, "the command's output does not %s '%s'",
                  signature->kind == SIGNATURE_REGEX ? "match" : "hold", signature->pattern);
    else if (oracle->command.kind == COMMAND_OTHER)
        error_set(error, "the command succeeds, so there is no failure to keep. Give the command or the "
                         "arguments that make it fail after --; for a warning use --err-msg");
    else
        error_set(error,
                  "the file compiles, so there is no failure to keep. Give the flags that make it fail "
                  "(-- -std=c++20 -arch=sm_90) or the whole command (-- COMMAND...); for a warning use "
                  "--err-msg, and for a failure at run time --run");
}

// A build line may run nvcc, which will say which of its steps died if it is asked to.
static void pin_bare_crash(struct oracle *oracle, const struct test *test) {
    struct observation run = {0};
    struct signature pinned = {0};
    oracle->verbose = true;
    if (oracle_stage(oracle, &oracle->workers[0], test))
        oracle_compile(oracle, &oracle->workers[0], test, &run);
    oracle->verbose = signature_learn(&pinned, &run) && pinned.step.tool[0] &&
                      pinned.status == oracle->signature.status && pinned.rank == MESSAGE_BARE_CRASH;
    if (oracle->verbose)
        oracle->signature.step = pinned.step;
    signature_release(&pinned);
    observation_release(&run);
}

// An edit may leave a hang just over its bound, where the next run would be under it. So tests must outlast
// the bound by a margin, if the input does. Returns that factor.
static double run_input(struct oracle *oracle, const struct test *test, struct observation *first) {
    double bound = oracle->limits.cpu_seconds;
    oracle->limits.cpu_seconds *= HANG_MARGIN;
    oracle_compile(oracle, &oracle->workers[0], test, first);
    oracle->limits.cpu_seconds = bound;
    if (!bound || !observation_finished(first) || first->cpu_seconds < bound)
        return HANG_MARGIN;
    observation_release(first);
    oracle_compile(oracle, &oracle->workers[0], test, first);
    return 1;
}

static enum calibration calibrate_compile(struct oracle *oracle, const struct test *test,
                                          struct observation *first, struct findings *findings) {
    struct signature *signature = &oracle->signature;
    oracle->verbose = oracle->command.kind == COMMAND_NVCC;
    oracle->limits = calibration_first_limits(oracle, true);
    // The user's own `timeout` is a bound on a hang, if it strikes.
    if (signature->kind == SIGNATURE_INFERRED)
        oracle->limits.cpu_seconds = oracle->command.time_bound;
    if (signature->kind == SIGNATURE_INFERRED && oracle->command.time_bound &&
        !command_is_compiler(&oracle->command))
        oracle->limits.timeout = 20 * oracle->command.time_bound;
    double start = clock_seconds();
    for (int tries = 1; oracle_stage(oracle, &oracle->workers[0], test); tries++) {
        observation_release(first);
        double margin = run_input(oracle, test, first);
        if (signature->kind == SIGNATURE_INFERRED && first->end == PROCESS_OVER_CPU)
            *signature = (struct signature){
                .kind = SIGNATURE_HANG, .bound = oracle->command.time_bound, .of_all_steps = true};
        if (signature_learn(signature, first)) {
            oracle->limits = calibration_limits(oracle, first, LEAST_TIMEOUT);
            oracle->limits.cpu_seconds *= margin;
            if (oracle->command.kind == COMMAND_OTHER && signature->kind == SIGNATURE_INFERRED &&
                signature->rank == MESSAGE_BARE_CRASH)
                pin_bare_crash(oracle, test);
            return CALIBRATED;
        }
        if (!calibration_goes_on(oracle, tries, clock_seconds() - start))
            break;
    }
    explain_no_failure(oracle, first, &findings->error);
    return CALIBRATION_NO_FAILURE;
}

static bool is_replayable(const struct oracle *oracle) {
    return oracle->command.kind == COMMAND_NVCC && !oracle->spec.run;
}

static void list_levels(struct oracle *oracle, const char *first_output) {
    struct level level = {
        .short_bound = oracle->signature.kind == SIGNATURE_HANG && !oracle->spec.run,
        .fewer_guards = oracle->run.guards.in_shortcut != oracle->run.guards.usable,
        .incremental = oracle->layout.scope->trees.len && oracle->layout.inputs.len > 1,
        .rebuilt = oracle->run.plain,
        .resident = oracle->run.residents,
        .one_queue = oracle->spec.run && oracle->run.gpus->names.len,
    };
    if (is_replayable(oracle) && // --to-ptx needs the plan in any case
        replay_init(&oracle->replay, &oracle->command, oracle->layout.file, oracle->workers, oracle->caches))
        replay_aim_at(&oracle->replay, oracle->signature.step);
    if (oracle->spec.no_shortcuts)
        return;
    level.hoists_includes = oracle->validity.bare_check.words.len;
    level.spared_checks = validity_checks_to_spare(oracle, first_output);
    if (oracle->signature.kind != SIGNATURE_MEMORY)
        replay_use_huge_pages(&oracle->replay);
    if (oracle->signature.bound) // which the headers count towards
        oracle->replay.caches.front_ends = NULL;
    for (enum prelude prelude = 0; oracle->replay.chain.len && prelude < PRELUDE_COUNT; prelude++) {
        level.replayed = true;
        level.prelude = prelude;
        oracle->levels[oracle->level_count++] = level;
    }
    level.forked = oracle->forks && !oracle->signature.bound;
    level.unsymbolized = !oracle->spec.run && strstr(first_output, "llvm::sys::PrintStackTrace") &&
                         !strstr(first_output, "Stack dump without symbol names");
    if (!level.replayed && (level.forked || level.short_bound || level.fewer_guards || level.incremental ||
                            level.rebuilt || level.one_queue || level.spared_checks || level.unsymbolized))
        oracle->levels[oracle->level_count++] = level;
}

// The servers do their imports during the first run, unless that may be timed.
static void plan_forks(struct oracle *oracle, const struct test *test) {
    if (oracle->command.kind != COMMAND_OTHER || oracle->spec.no_shortcuts || oracle->signature.bound ||
        oracle->spec.run || !oracle_stage(oracle, &oracle->workers[0], test))
        return;
    oracle->forks = fork_plan_create(&oracle->command, oracle->layout.file, &oracle->workers[0], oracle->dir);
    if (!oracle->forks || oracle->worker_count == 1 || oracle->command.time_bound || oracle->spec.timeout)
        return;
    for (struct worker *worker = oracle->workers; worker < oracle->workers + oracle->worker_count; worker++)
        if (oracle_stage(oracle, worker, test))
            fork_start(oracle->forks, worker, calibration_first_limits(oracle, false));
}

static bool fails_when_emptied(struct oracle *oracle, const struct candidate *input,
                               const struct side_runs *side_runs) {
    enum verdict verdict = side_runs_judge_emptied(side_runs);
    if (verdict == VERDICT_CUT_SHORT) {
        struct candidate *empty = candidate_emptied(input);
        verdict = oracle_sample(oracle, &oracle->workers[0], &(struct test){.candidate = empty});
        candidate_release(empty);
    }
    return verdict == VERDICT_KEPT;
}

// Bad flags, or a build line that never reads our copy, would otherwise reduce the file to nothing.
static enum calibration check_file_matters(struct oracle *oracle, const struct candidate *input,
                                           const struct side_runs *side_runs, struct findings *findings) {
    bool is_own_step = oracle->command.kind == COMMAND_NVCC && oracle->signature.step.tool[0];
    if (is_own_step || oracle->spec.run || oracle->command.kind == COMMAND_SCRIPT ||
        !fails_when_emptied(oracle, input, side_runs))
        return CALIBRATED;
    error_set(&findings->error, "an empty file fails the same way, so the failure is not in the file: check "
                                "the flags, and that the command names the file by {} or by a relative path");
    return CALIBRATION_NO_FAILURE;
}

// The first runs of the command, those of the validator, and then the side runs. All may go side by side.
enum { FAILURE_PART, VALIDITY_PART, MAIN_PARTS };
// The validator reads both sides of a CUDA file at once.
enum { MAIN_CORES = 3 };

struct opening {
    struct oracle *oracle;
    struct test test;
    struct findings *findings, of_validity;
    enum calibration failure, validity;
    struct side_runs *side_runs;
    double *spans; // of each part
};

static void find_failure(struct opening *opening) {
    struct oracle *oracle = opening->oracle;
    struct findings *findings = opening->findings;
    struct observation first = {0};
    double start = clock_seconds();
    if (oracle_stage(oracle, &oracle->workers[0], &opening->test))
        opening->failure = (oracle->spec.run ? calibrate_program : calibrate_compile)(oracle, &opening->test,
                                                                                      &first, findings);
    oracle->first_seconds = clock_seconds() - start;
    if (!oracle->spec.run)
        soundness_accepts_messages(oracle->soundness, WITNESS_COMMAND, &first.output, NULL);
    if (first.truncated && oracle->signature.kind == SIGNATURE_INFERRED)
        strlist_add(
            &findings->notes,
            "the output is too long, so only its two ends were read; --err-msg finds a line anywhere");
    strbuf_add(&findings->output, strbuf_text(&first.output), first.output.len);
    observation_release(&first);
}

static void open_part(void *context, size_t part) {
    struct opening *opening = context;
    struct oracle *oracle = opening->oracle;
    if (part >= MAIN_PARTS) {
        opening->spans[part] = side_runs_do(opening->side_runs, part - MAIN_PARTS);
        return;
    }
    struct worker *last = &oracle->workers[oracle->worker_count - 1];
    struct worker *own = part == VALIDITY_PART ? last : oracle->workers;
    double before = worker_span(own);
    if (part == FAILURE_PART) {
        find_failure(opening);
        last->cancelled = opening->failure != CALIBRATED;
        side_runs_wind_up(opening->side_runs, opening->failure == CALIBRATED);
    } else if (oracle_stage(oracle, last, &opening->test)) {
        opening->validity = calibrate_validity(oracle, last, opening->test.candidate, &opening->of_validity);
    }
    opening->spans[part] = worker_span(own) - before;
}

static void run_opening(struct opening *opening) {
    struct oracle *oracle = opening->oracle;
    struct worker *first = oracle->workers;
    size_t parts = MAIN_PARTS + side_runs_count(opening->side_runs);
    double span_before = worker_span(first), longest = 0;
    opening->spans = xcalloc(parts, sizeof *opening->spans);
    parallel_for(parts, oracle->worker_count, open_part, opening);
    for (size_t i = 0; i < parts; i++)
        longest = fmax(longest, opening->spans[i]);
    first->shared_seconds = first->cpu_seconds - span_before - longest;
    free(opening->spans);
    for (int i = 0; i < oracle->worker_count; i++)
        oracle->workers[i].cancelled = false;
    side_runs_list_warm_ups(opening->side_runs, &oracle->early_warm_ups);
}

static enum calibration conclude_opening(struct opening *opening) {
    struct findings *findings = opening->findings, *other = &opening->of_validity;
    if (opening->failure == CALIBRATED && opening->validity != CALIBRATED) {
        findings->error = other->error;
        strbuf_set_len(&findings->output, 0);
        strbuf_add(&findings->output, strbuf_text(&other->output), other->output.len);
    }
    strlist_add_all(&findings->notes, &other->notes);
    findings_release(other);
    return opening->failure != CALIBRATED ? opening->failure : opening->validity;
}

enum calibration oracle_calibrate(struct oracle *oracle, const struct candidate *input,
                                  struct findings *findings) {
    struct test test = {.candidate = input};
    struct worker *worker = &oracle->workers[0];
    if (!oracle_choose_signature(oracle, &findings->error))
        return CALIBRATION_ERROR;
    oracle->signature.inlines_headers = oracle->spec.standalone;
    if (!oracle->spec.no_guards && test_file(&test)->language->visit_flaws &&
        command_runs_a_compiler(&oracle->command))
        oracle->soundness = soundness_create();
    soundness_accepts_text(oracle->soundness, input, NULL);
    plan_forks(oracle, &test);
    if (is_replayable(oracle) && !replay_caches_init(&oracle->caches, oracle->dir, oracle->width,
                                                     !oracle->spec.no_shortcuts, &findings->error))
        return CALIBRATION_ERROR;
    struct opening opening = {oracle,
                              test,
                              findings,
                              .failure = CALIBRATION_ERROR,
                              .validity = CALIBRATION_ERROR,
                              .side_runs = side_runs_plan(oracle, input, oracle->width - MAIN_CORES)};
    run_opening(&opening);
    soundness_set_learning(oracle->soundness, false);
    bool shown = opening.failure == CALIBRATED;
    enum calibration outcome = conclude_opening(&opening);
    if (outcome == CALIBRATED) {
        calibrate_ir_validity(oracle, findings);
        list_levels(oracle, strbuf_text(&findings->output));
        outcome = check_file_matters(oracle, input, opening.side_runs, findings);
    }
    if (outcome == CALIBRATED)
        outcome = calibrate_rate(oracle, &test, side_runs_count_repeats(opening.side_runs), findings);
    side_runs_free(opening.side_runs);
    if (shown && process_out_of_time()) { // what was cut short has found out nothing
        strlist_release(&findings->notes);
        oracle->rate = 1;
        return CALIBRATED;
    }
    if (worker->broken)
        findings->error = worker->error;
    return worker->broken || process_interrupted() ? CALIBRATION_ERROR : outcome;
}
