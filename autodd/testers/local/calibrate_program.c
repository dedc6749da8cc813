#include "autodd/testers/local/calibrate_program.h"

#include <math.h>

#include "autodd/testers/local/calibrate_guards.h"
#include "autodd/testers/local/calibrate_rate.h"
#include "autodd/testers/local/calibrate_residents.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"

#define LEAST_BUILD_TIMEOUT 30.0
#define LEAST_RUN_TIMEOUT 1.0
// A kernel that never ends holds up every test, and a turn leaves out the start of CUDA, so it can be short.
#define LEAST_TURN 0.5
#define TURN_FACTOR 2

static const char *const tools[] = {"memcheck", "racecheck", "initcheck", "synccheck"};

// One calibration under way. Its parts run side by side, in one sandbox.
struct trial {
    struct oracle *oracle;
    const struct test *test;
    struct findings *findings;
    enum calibration outcome;
    double build_seconds;
    bool has_library;
    struct run first;     // that shows the failure
    struct run reference; // of --differs-from
    struct run checked;   // under a tool
    const char *tool;
    struct guard_runs guard_runs;
};

static enum calibration no_failure(struct trial *trial, const char *why) {
    error_set(&trial->findings->error, "%s", why);
    return CALIBRATION_NO_FAILURE;
}

static enum calibration build_input(struct trial *trial, struct worker *worker) {
    struct observation *build = &trial->first.observation;
    int failed = build_all(trial->oracle, worker, trial->test, false, build);
    if (failed == BUILD_PLAIN)
        return no_failure(trial, "the program does not build; to reduce that failure, leave out --run");
    if (failed == BUILD_REFERENCE)
        return no_failure(trial, "the program does not build with the flags of --differs-from");
    soundness_accepts_messages(trial->oracle->soundness, WITNESS_COMMAND, &build->output, NULL);
    trial->build_seconds = build->seconds;
    return CALIBRATED;
}

static bool run_alone_or_checked(void *context, struct worker *helper, size_t checked) {
    struct trial *trial = context;
    if (checked ? trial->tool != NULL : !trial->oracle->spec.sanitizer)
        program_run(trial->oracle, helper, trial->test,
                    (struct run_order){.tool = checked ? trial->tool : NULL},
                    checked ? &trial->checked : &trial->first);
    return true;
}

static bool has_device_fault(const struct run *run) {
    return !run->faults.trouble && faults_are_the_devices(&run->faults);
}

static void forget_message(struct signature *signature) {
    free(signature->message);
    signature->message = NULL;
    strlist_release(&signature->errors);
}

// Makes the run under the tool the one that shows the failure.
static void keep_checked_run(struct trial *trial) {
    struct oracle *oracle = trial->oracle;
    struct run_setup *setup = &oracle->run;
    setup->sanitizer_tool = trial->tool;
    setup->fault = kept_fault_create(&trial->checked.faults, trial->test->candidate,
                                     path_basename(oracle->layout.file), oracle->spec.known.words);
    if (setup->fault)
        oracle->signature.fault = xformat("%s finds: %s", trial->tool, kept_fault_description(setup->fault));
    if (setup->fault && !setup->also_alone && oracle->signature.kind == SIGNATURE_INFERRED) {
        forget_message(&oracle->signature);
        oracle->signature.kind = SIGNATURE_FAULT;
        oracle->signature.step = observation_step_at(&trial->checked.observation, 0);
    }
    program_put_fault_first(oracle, trial->test, &trial->checked);
    run_release(&trial->first);
    trial->first = trial->checked;
    trial->checked = (struct run){0};
}

static bool fails_when_checked(struct trial *trial) {
    struct signature *signature = &trial->oracle->signature;
    const struct run *run = &trial->checked;
    bool is_asked_for = trial->oracle->spec.sanitizer;
    forget_message(signature);
    if (!trial->tool || run->faults.trouble || !observation_finished(&run->observation) ||
        !(is_asked_for || has_device_fault(run)))
        return false;
    if (!(signature->kind == SIGNATURE_INFERRED && run->faults.list.len) &&
        !signature_learn(signature, &run->observation))
        return false;
    if (!is_asked_for)
        strlist_add(&trial->findings->notes,
                    "the program fails only under compute-sanitizer, so tests use that");
    keep_checked_run(trial);
    return true;
}

static bool fails_alone(struct trial *trial) {
    struct oracle *oracle = trial->oracle;
    forget_message(&oracle->signature);
    if (oracle->spec.sanitizer || !signature_learn(&oracle->signature, &trial->first.observation))
        return false;
    if (has_device_fault(&trial->checked)) {
        // CUDA's own error says nothing that the tool does not say better.
        oracle->run.also_alone = oracle->signature.kind != SIGNATURE_INFERRED || !oracle->signature.message ||
                                 !message_is_device_fault(oracle->signature.message);
        keep_checked_run(trial);
    }
    return true;
}

// A stray access often passes unnoticed, and so do races and reads of unset memory.
static bool fails_under_other_tool(struct trial *trial, struct worker *worker) {
    for (size_t i = 1; !trial->checked.faults.trouble && i < COUNT_OF(tools); i++) {
        trial->tool = tools[i];
        run_alone_or_checked(trial, worker, true);
        if (fails_when_checked(trial))
            return true;
    }
    return false;
}

static enum calibration find_run_failure(struct trial *trial, struct worker *worker) {
    struct oracle *oracle = trial->oracle;
    const char *asked_for = oracle->spec.sanitizer;
    // The tool's own time and memory would count against a bound.
    trial->tool = asked_for                                                ? asked_for
                  : oracle->run.sanitizer_path && !oracle->signature.bound ? "memcheck"
                                                                           : NULL;
    double start = clock_seconds();
    for (int tries = 1;; tries++) {
        const struct run *run = asked_for ? &trial->checked : &trial->first;
        worker_share_out(worker, 2, run_alone_or_checked, trial);
        if (fails_alone(trial) || fails_when_checked(trial))
            return CALIBRATED;
        if (asked_for && run->faults.trouble) {
            error_set(&trial->findings->error, "compute-sanitizer cannot run the program: %s",
                      run->faults.trouble);
            return CALIBRATION_ERROR;
        }
        if (!observation_finished(&run->observation))
            return no_failure(trial, "the program does not end; to keep that, give --hang SECONDS");
        if (!asked_for && trial->tool && fails_under_other_tool(trial, worker))
            return CALIBRATED;
        trial->tool = asked_for;
        if (!calibration_goes_on(oracle, tries, clock_seconds() - start))
            return no_failure(trial, "the program runs without that failure");
    }
}

static enum calibration find_difference(struct trial *trial, struct worker *worker) {
    struct oracle *oracle = trial->oracle;
    const struct strbuf *expected = &trial->reference.observation.printed;
    struct strbuf summary = {0};
    enum calibration outcome = CALIBRATED;
    if (!program_run(oracle, worker, trial->test, (struct run_order){.build = BUILD_REFERENCE},
                     &trial->reference))
        outcome = no_failure(trial, "the reference build does not run to a good end");
    double start = clock_seconds();
    for (int tries = 1; outcome == CALIBRATED; tries++) {
        if (!program_run(oracle, worker, trial->test, (struct run_order){.build = BUILD_PLAIN},
                         &trial->first))
            outcome =
                no_failure(trial, "the program does not run to a good end; to keep that, use --run alone");
        else if ((oracle->run.mismatch = printouts_compare(&trial->first.observation.printed, expected,
                                                           oracle->spec.tolerance, &summary)))
            break;
        else if (!calibration_goes_on(oracle, tries, clock_seconds() - start))
            outcome = no_failure(trial, "the two builds print the same, within the tolerance");
    }
    if (summary.len)
        strlist_add_owned(&trial->findings->notes, xformat("the numbers printed: %s", summary.data));
    trial->first.observation.seconds += trial->reference.observation.seconds;
    strbuf_release(&summary);
    return outcome;
}

// Leaves the program linked that later builds put their device code in.
static void prepare_cheap_builds(struct trial *trial, struct worker *worker) {
    struct oracle *oracle = trial->oracle;
    struct observation build = {0};
    bool lean = !oracle->spec.differs_from && !oracle->spec.no_shortcuts;
    if (builds_plan(oracle, worker, lean) && lean) {
        trial->has_library = calibrate_library(oracle, worker, trial->test, true);
        if (!trial->has_library && !build_altered(oracle, worker, trial->test, (struct detour){0}, &build)) {
            builds_plan(oracle, worker, false);
            trial->has_library = calibrate_library(oracle, worker, trial->test, false);
        }
    }
    observation_release(&build);
}

enum part { PART_FAILURE, PART_CHEAP_BUILDS, PART_SANITIZED_BUILD };

static bool do_part(void *context, struct worker *helper, size_t part) {
    struct trial *trial = context;
    if (part == PART_CHEAP_BUILDS)
        prepare_cheap_builds(trial, helper);
    else if (part == PART_SANITIZED_BUILD)
        guards_run_host_early(trial->oracle, helper, trial->test, &trial->guard_runs);
    else if ((trial->outcome = build_input(trial, helper)) == CALIBRATED)
        trial->outcome =
            (trial->oracle->spec.differs_from ? find_difference : find_run_failure)(trial, helper);
    return part != PART_FAILURE || trial->outcome == CALIBRATED;
}

// The tool that an earlier calibration had to find, which is then as good as asked for.
static const char *known_tool(const char *words) {
    for (size_t i = 0; words && i < COUNT_OF(tools); i++)
        if (str_starts_with(words, tools[i]) && str_starts_with(words + strlen(tools[i]), " finds: "))
            return tools[i];
    return NULL;
}

static bool find_tools(struct oracle *oracle, struct error *error) {
    const struct failure_spec *spec = &oracle->spec;
    struct run_setup *setup = &oracle->run;
    if (!spec->sanitizer)
        oracle->spec.sanitizer = known_tool(spec->known.words);
    setup->gpus = gpus_find();
    if (!spec->no_shortcuts)
        gpus_keep_warm(setup->gpus);
    if (setup->gpus->names.len || spec->sanitizer)
        setup->sanitizer_path = cuda_find_tool("compute-sanitizer", error);
    return (!spec->sanitizer || setup->sanitizer_path) &&
           (!spec->differs_from || strlist_split_shell(&setup->reference_flags, spec->differs_from, error));
}

enum calibration calibrate_program(struct oracle *oracle, const struct test *test, struct observation *first,
                                   struct findings *findings) {
    const struct failure_spec *spec = &oracle->spec;
    struct run_setup *setup = &oracle->run;
    struct worker *worker = &oracle->workers[0];
    if (!find_tools(oracle, &findings->error))
        return CALIBRATION_ERROR;
    setup->input = candidate_retain((struct candidate *)test->candidate);
    setup->limits = calibration_first_limits(oracle, true);
    setup->turn = setup->limits.timeout;
    oracle->limits = calibration_first_limits(oracle, false);
    setup->line_flag =
        setup->sanitizer_path && !spec->differs_from ? build_line_flag(&oracle->command) : NULL;
    builds_prepare(oracle, worker);

    // A program that hangs or blows up would do so under each guard.
    bool has_guards = !oracle->signature.bound;
    struct trial trial = {oracle, test, findings, CALIBRATION_ERROR, .tool = NULL};
    worker_share_out(worker, PART_SANITIZED_BUILD + (has_guards && !spec->no_guards), do_part, &trial);
    struct observation *shown = spec->sanitizer && trial.checked.observation.end ? &trial.checked.observation
                                                                                 : &trial.first.observation;
    if (trial.outcome == CALIBRATED) {
        oracle->limits.timeout = 20 * trial.build_seconds + LEAST_BUILD_TIMEOUT;
        setup->limits = calibration_limits(oracle, shown, LEAST_RUN_TIMEOUT);
        setup->turn = spec->timeout ? spec->timeout : fmax(LEAST_TURN, TURN_FACTOR * shown->seconds);
        setup->line_flag = setup->fault ? setup->line_flag : NULL;
    }
    if (trial.outcome == CALIBRATED && has_guards) {
        struct test guarded = *test;
        guarded.level = calibrate_residents(oracle, worker, test, trial.has_library, &trial.first);
        trial.outcome =
            calibrate_guards(oracle, worker, &guarded, spec->differs_from ? &trial.reference : &trial.first,
                             &trial.guard_runs, &shown->output, findings);
    }
    if (!setup->shares_gpus)
        dismiss_residents(oracle);
    if (trial.outcome == CALIBRATED && setup->library && !setup->residents)
        strlist_add(&findings->notes,
                    "the failure needs a process of its own for each run, so tests are slower");
    *first = *shown;
    *shown = (struct observation){0};
    run_release(&trial.first);
    run_release(&trial.checked);
    run_release(&trial.reference);
    guard_runs_release(&trial.guard_runs);
    return trial.outcome;
}
