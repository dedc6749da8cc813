#include "autodd/testers/local/calibrate_program.h"

#include <math.h>

#include "autodd/testers/local/calibrate_rate.h"
#include "autodd/testers/local/guards.h"
#include "autodd/testers/local/program.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/toolchain/cuda.h"

#define LEAST_BUILD_TIMEOUT 30.0
#define LEAST_RUN_TIMEOUT 1.0
// A kernel that never ends holds up every test, and a turn leaves out the start of CUDA, so it can be short.
#define LEAST_TURN 0.5
#define TURN_FACTOR 2

static enum calibration no_failure(struct findings *findings, const char *why) {
    error_set(&findings->error, "%s", why);
    return CALIBRATION_NO_FAILURE;
}

static enum calibration build_input(struct oracle *oracle, const struct test *test, struct observation *build,
                                    struct findings *findings) {
    int failed = build_both(oracle, &oracle->workers[0], test, build);
    if (failed == BUILD_PLAIN)
        return no_failure(findings, "the program does not build; to reduce that failure, leave out --run");
    if (failed == BUILD_REFERENCE)
        return no_failure(findings, "the program does not build with the flags of --differs-from");
    build_list_warnings(build, &oracle->run.warnings);
    oracle->limits = (struct limits){.timeout = 20 * build->seconds + LEAST_BUILD_TIMEOUT,
                                     .memory = oracle->limits.memory};
    observation_release(build);
    return CALIBRATED;
}

static bool run_fails(struct oracle *oracle, const struct test *test, const char *tool,
                      struct observation *run) {
    observation_release(run);
    program_run(oracle, &oracle->workers[0], test, BUILD_PLAIN, tool, run);
    oracle->run.sanitizer_tool = tool;
    return signature_learn(&oracle->signature, run);
}

static enum calibration find_run_failure(struct oracle *oracle, const struct test *test,
                                         struct observation *run, struct findings *findings) {
    double start = clock_seconds();
    bool may_sanitize = oracle->run.sanitizer_path && !oracle->spec.sanitizer;
    for (int tries = 1;; tries++) {
        if (run_fails(oracle, test, oracle->spec.sanitizer, run))
            return CALIBRATED;
        if (!observation_finished(run))
            return no_failure(findings, "the program does not end; to keep that, give --hang SECONDS");
        // A stray access often passes unnoticed.
        if (tries == 1 && may_sanitize && run_fails(oracle, test, "memcheck", run) &&
            oracle->signature.rank == MESSAGE_CRASH) {
            strlist_add(&findings->notes,
                        "the program fails only under compute-sanitizer, so tests use that");
            return CALIBRATED;
        }
        free(oracle->signature.message);
        oracle->signature.message = NULL;
        if (!calibration_goes_on(oracle, tries, clock_seconds() - start))
            return no_failure(findings, "the program runs without that failure");
    }
}

// A sanitizer that cannot run even the input is no guard; one that objects to the input is news for the user.
static enum calibration explain_objection(enum guard guard, const struct observation *run,
                                          struct findings *findings) {
    if (guard == GUARD_REPEAT)
        return no_failure(findings, "the reference build prints something else each time it runs");
    for (struct line rest = {run->output.data, run->output.len}, line; line_next(&rest, &line);) {
        if (message_rank(line) == MESSAGE_CRASH) {
            error_set(&findings->error,
                      "the reference build has undefined behaviour, by %s; fix that, or reduce it with --run",
                      guard_name(guard));
            return CALIBRATION_NO_FAILURE;
        }
    }
    strlist_add_owned(&findings->notes, xformat("the reference build does not work the same under %s, so "
                                                "tests go without that guard",
                                                guard_name(guard)));
    return CALIBRATED;
}

static bool passes_with_milder_poison(struct oracle *oracle, const struct test *test,
                                      const struct strbuf *expected) {
    struct guard_runs runs = {0};
    oracle->run.poison = POISON_FILL;
    guards_run(oracle, &oracle->workers[0], test, 1U << GUARD_UNSET, true, expected, &runs);
    bool passes = !runs.objections;
    guard_runs_release(&runs);
    return passes;
}

// Adds to `output` what a guard printed that refuses the input.
static enum calibration choose_guards(struct oracle *oracle, const struct test *test,
                                      const struct strbuf *expected, struct strbuf *output,
                                      struct findings *findings) {
    struct run_setup *setup = &oracle->run;
    bool on_gpu = setup->gpus->names.len;
    setup->objections = xcalloc(1, sizeof *setup->objections);
    setup->poison = POISON_TRAP;
    setup->guards = 1U << GUARD_REPEAT | 1U << GUARD_HOST | (setup->sanitizer_path ? SANITIZER_GUARDS : 0) |
                    (setup->reference && on_gpu ? 1U << GUARD_UNSET : 0);
    struct guard_runs runs = {0};
    guards_run(oracle, &oracle->workers[0], test, setup->guards, true, expected, &runs);
    // Kernels may load what they then mask out.
    if (runs.objections >> GUARD_UNSET & 1 && passes_with_milder_poison(oracle, test, expected))
        runs.objections &= ~(1U << GUARD_UNSET);
    enum calibration outcome = CALIBRATED;
    for (enum guard guard = 0; outcome == CALIBRATED && guard < GUARD_COUNT; guard++) {
        const struct observation *run = &runs.runs[guard];
        if (runs.objections >> guard & 1 && (outcome = explain_objection(guard, run, findings)))
            strbuf_add(output, strbuf_text(&run->output), run->output.len);
    }
    setup->guards &= ~runs.objections;
    // Deleting device code trips these so often that waiting for a rollback would cost more.
    setup->shortcut_guards =
        setup->guards & (1U << GUARD_UNSET | 1U << GUARD_MEMCHECK | 1U << GUARD_RACECHECK);
    if (on_gpu && !setup->sanitizer_path)
        strlist_add(&findings->notes, "compute-sanitizer is missing, so device code goes without its guards");
    guard_runs_release(&runs);
    return outcome;
}

static enum calibration find_difference(struct oracle *oracle, const struct test *test,
                                        struct observation *run, struct findings *findings) {
    struct worker *worker = &oracle->workers[0];
    struct observation reference = {0};
    struct strbuf summary = {0};
    enum calibration outcome = CALIBRATED;
    if (!program_run(oracle, worker, test, BUILD_REFERENCE, NULL, &reference))
        outcome = no_failure(findings, "the reference build does not run to a good end");
    double start = clock_seconds();
    for (int tries = 1; outcome == CALIBRATED; tries++) {
        observation_release(run);
        if (!program_run(oracle, worker, test, BUILD_PLAIN, NULL, run))
            outcome =
                no_failure(findings, "the program does not run to a good end; to keep that, use --run alone");
        else if ((oracle->run.mismatch =
                      printouts_compare(&run->printed, &reference.printed, oracle->spec.tolerance, &summary)))
            break;
        else if (!calibration_goes_on(oracle, tries, clock_seconds() - start))
            outcome = no_failure(findings, "the two builds print the same, within the tolerance");
    }
    if (summary.len)
        strlist_add_owned(&findings->notes, xformat("the numbers printed: %s", summary.data));
    if (outcome == CALIBRATED)
        outcome = choose_guards(oracle, test, &reference.printed, &run->output, findings);
    run->seconds += reference.seconds;
    strbuf_release(&summary);
    observation_release(&reference);
    return outcome;
}

enum calibration calibrate_program(struct oracle *oracle, const struct test *test, struct observation *first,
                                   struct findings *findings) {
    const struct failure_spec *spec = &oracle->spec;
    struct run_setup *setup = &oracle->run;
    setup->gpus = gpus_find();
    if (!spec->no_shortcuts)
        gpus_keep_warm(setup->gpus);
    setup->limits = calibration_first_limits(oracle, true);
    oracle->limits = calibration_first_limits(oracle, false);
    if (setup->gpus->names.len || spec->sanitizer)
        setup->sanitizer_path = cuda_find_tool("compute-sanitizer", &findings->error);
    if (spec->sanitizer && !setup->sanitizer_path)
        return CALIBRATION_ERROR;
    if (spec->differs_from &&
        !strlist_split_shell(&setup->reference_flags, spec->differs_from, &findings->error))
        return CALIBRATION_ERROR;
    enum calibration outcome = build_input(oracle, test, first, findings);
    if (outcome == CALIBRATED)
        builds_plan(oracle);
    if (outcome == CALIBRATED)
        outcome = (spec->differs_from ? find_difference : find_run_failure)(oracle, test, first, findings);
    if (outcome == CALIBRATED)
        setup->limits = calibration_limits(oracle, first, LEAST_RUN_TIMEOUT);
    setup->turn = spec->timeout ? spec->timeout : fmax(LEAST_TURN, TURN_FACTOR * first->seconds);
    return outcome;
}
