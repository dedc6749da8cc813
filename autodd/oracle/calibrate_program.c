#include "autodd/oracle/calibrate_program.h"

#include "autodd/oracle/program.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/toolchain/cuda.h"

#define LEAST_BUILD_TIMEOUT 30.0
#define LEAST_RUN_TIMEOUT 1.0

static enum calibration no_failure(struct findings *findings, const char *why) {
    error_set(&findings->error, "%s", why);
    return CALIBRATION_NO_FAILURE;
}

static enum calibration build_input(struct oracle *oracle, const struct test *test, struct observation *build,
                                    struct findings *findings) {
    struct worker *worker = &oracle->workers[0];
    if (!program_build(oracle, worker, test, BUILD_PLAIN, build))
        return no_failure(findings, "the program does not build; to reduce that failure, leave out --run");
    program_list_warnings(build, &oracle->run.warnings);
    if (oracle->spec.differs_from && !program_build(oracle, worker, test, BUILD_REFERENCE, build))
        return no_failure(findings, "the program does not build with the flags of --differs-from");
    oracle->limits = (struct limits){.timeout = 10 * build->seconds + LEAST_BUILD_TIMEOUT,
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
static enum calibration choose_guard(struct oracle *oracle, const struct test *test, enum guard guard,
                                     const struct strbuf *expected, struct observation *run,
                                     struct findings *findings) {
    const char *name = guard == GUARD_HOST ? "the host compiler's sanitizers" : "compute-sanitizer";
    if (program_passes_guard(oracle, &oracle->workers[0], test, guard, expected, run)) {
        oracle->run.guards |= 1U << guard;
        return CALIBRATED;
    }
    for (struct line rest = {run->output.data, run->output.len}, line; line_next(&rest, &line);) {
        if (message_rank(line) == MESSAGE_CRASH) {
            error_set(&findings->error,
                      "the reference build has undefined behaviour, by %s; fix that, or reduce it with --run",
                      name);
            return CALIBRATION_NO_FAILURE;
        }
    }
    strlist_add_owned(&findings->notes, xformat("the reference build does not work the same under %s, so "
                                                "tests go without that guard",
                                                name));
    return CALIBRATED;
}

static enum calibration choose_guards(struct oracle *oracle, const struct test *test,
                                      const struct strbuf *expected, struct observation *run,
                                      struct findings *findings) {
    struct run_setup *setup = &oracle->run;
    if (!program_passes_guard(oracle, &oracle->workers[0], test, GUARD_REPEAT, expected, run))
        return no_failure(findings, "the reference build prints something else each time it runs");
    setup->guards = 1U << GUARD_REPEAT;
    setup->objections = xcalloc(1, sizeof *setup->objections);
    enum calibration outcome = CALIBRATED;
    for (enum guard guard = GUARD_HOST; outcome == CALIBRATED && guard < GUARD_COUNT; guard++)
        if (guard == GUARD_HOST || setup->sanitizer_path)
            outcome = choose_guard(oracle, test, guard, expected, run, findings);
    if (setup->gpus->names.len && !setup->sanitizer_path)
        strlist_add(&findings->notes, "compute-sanitizer is missing, so device code goes unguarded");
    return outcome;
}

static enum calibration find_difference(struct oracle *oracle, const struct test *test,
                                        struct observation *run, struct findings *findings) {
    struct worker *worker = &oracle->workers[0];
    struct observation reference = {0}, guard = {0};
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
    if (outcome == CALIBRATED &&
        (outcome = choose_guards(oracle, test, &reference.printed, &guard, findings)))
        strbuf_add(&run->output, strbuf_text(&guard.output), guard.output.len);
    run->seconds += reference.seconds;
    strbuf_release(&summary);
    observation_release(&guard);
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
        outcome = (spec->differs_from ? find_difference : find_run_failure)(oracle, test, first, findings);
    if (outcome == CALIBRATED)
        setup->limits = calibration_limits(oracle, first, LEAST_RUN_TIMEOUT);
    return outcome;
}
