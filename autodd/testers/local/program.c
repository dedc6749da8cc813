#include "autodd/testers/local/program.h"

#include "autodd/testers/local/guards.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

// Each of the tool's runs takes a port, and by default it tries only ten.
#define SANITIZER_OPTIONS                                                                                    \
    "--error-exitcode 99 --show-backtrace device --max-connections 500 "                                     \
    "--require-cuda-init no"

enum { PRINT_LIMIT = 64 };
#define FLOOD_SECONDS 5.0

// How much longer than the input's a guard's run may take.
#define GUARD_SLOWDOWN 4
#define GUARD_LEAST_SECONDS 2.0
// A shortcut has seen the program end, so a confirmation that is slow has a busy machine to blame.
#define CONFIRMATION_PATIENCE 3

void run_release(struct run *run) {
    observation_release(&run->observation);
    faults_release(&run->faults);
    run->log_bytes = 0;
}

static void add_sanitizer(const struct run_setup *setup, struct strlist *argv) {
    strlist_add(argv, setup->sanitizer_path);
    strlist_split_shell(argv, SANITIZER_OPTIONS, NULL);
}

void program_start_residents(struct oracle *oracle, const struct worker *worker) {
    struct run_setup *setup = &oracle->run;
    struct strlist sanitizer = {0};
    if (setup->sanitizer_path)
        add_sanitizer(setup, &sanitizer);
    setup->residents = residents_create(&setup->gpus->names, &sanitizer, oracle->dir, setup->limits.memory);
    if (!oracle->spec.sanitizer)
        residents_prepare(setup->residents, NULL, worker);
    for (enum guard guard = GUARD_MEMCHECK; setup->sanitizer_path && guard <= GUARD_INITCHECK; guard++)
        residents_prepare(setup->residents, guard_tool(guard), worker);
    strlist_release(&sanitizer);
}

// One run under way.
struct attempt {
    const struct oracle *oracle;
    struct worker *worker;
    const struct test *test;
    struct run_order order;
    double allowance; // in seconds, beyond those of the run that shows the failure
    char *log_name;   // from the working folder
    char *freed;      // the value of AUTODD_FREED; see gate.inc
    struct strbuf log;
};

static bool reports_only_awaited(const char *tool) {
    return str_equal(tool, "racecheck") || str_equal(tool, "initcheck");
}

static bool run_by_resident(struct attempt *attempt, struct run *run) {
    const struct run_setup *setup = &attempt->oracle->run;
    double usual_seconds = attempt->order.seconds ? attempt->order.seconds : setup->resident_seconds;
    bool is_hurried = !attempt->test->is_trial && !attempt->oracle->spec.timeout;
    struct resident_order order = {attempt->order.tool,
                                   build_path(attempt->order.build),
                                   attempt->freed,
                                   setup->turn + attempt->allowance,
                                   is_hurried ? usual_seconds : 0,
                                   attempt->order.tool && !attempt->order.is_guard &&
                                       reports_only_awaited(attempt->order.tool)};
    enum resident_end end =
        residents_run(setup->residents, attempt->worker, &order, &run->observation, &attempt->log);
    run->faults.is_partial = end == RESIDENT_STOPPED_FLOOD;
    run->log_bytes = attempt->log.len;
    return observation_succeeded(&run->observation);
}

struct flood_watch {
    char *log;
    double full_since;
    bool is_over;
};

// Past its limit the tool prints no more, but takes as long for each thread that faults.
static bool flood_lasts(void *context) {
    struct flood_watch *watch = context;
    struct strbuf log = {0};
    if (!watch->full_since && file_read(watch->log, &log, NULL) && faults_count_reports(&log) > PRINT_LIMIT)
        watch->full_since = clock_seconds();
    strbuf_release(&log);
    return watch->is_over = watch->full_since && clock_seconds() > watch->full_since + FLOOD_SECONDS;
}

static bool run_as_process(struct attempt *attempt, struct run *run) {
    const struct oracle *oracle = attempt->oracle;
    const struct run_setup *setup = &oracle->run;
    const char *tool = attempt->order.tool;
    struct strlist argv = {0}, env = {0};
    struct launch launch = {.env = &env, .limits = setup->limits, .keep_printed = true};
    struct gate gate = {setup->shares_gpus ? NULL : oracle->dir, setup->turn + attempt->allowance};
    struct flood_watch watch = {path_join(attempt->worker->sandbox.work_dir, attempt->log_name), 0, false};
    if (tool) {
        add_sanitizer(setup, &argv);
        strlist_add(&argv, "--print-limit");
        strlist_add_owned(&argv, xformat("%d", PRINT_LIMIT));
        strlist_add(&argv, "--log-file");
        strlist_add(&argv, attempt->log_name);
        strlist_add(&argv, "--tool");
        strlist_split_shell(&argv, tool, NULL);
        strlist_add_owned(&env, xformat("AUTODD_FREED=%s", attempt->freed));
    }
    strlist_add(&argv, build_path(attempt->order.build));
    if (attempt->order.build == BUILD_SANITIZED) // the driver maps memory where ASan keeps a gap
        strlist_add(&env, "ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0:halt_on_error=0:symbolize=0");
    if (attempt->allowance)
        launch.limits = (struct limits){.timeout = launch.limits.timeout + attempt->allowance};
    if (oracle->levels[attempt->test->level].one_queue)
        strlist_add(&env, ONE_HARDWARE_QUEUE);
    // Killing the tool while a kernel runs under it stalls the whole GPU for seconds. The gate ends it in
    // time.
    launch.is_not_cancelled = tool && setup->has_gate && setup->shares_gpus;
    launch.has_shown_enough = tool && !oracle->signature.pattern ? flood_lasts : NULL;
    launch.context = &watch;
    launch.argv = argv.items;
    bool ok = gpus_run(setup->gpus, attempt->test->rank, setup->has_gate ? &gate : NULL, attempt->worker,
                       launch, &run->observation);
    run->faults.is_partial = watch.is_over;
    if (tool && !(file_read(watch.log, &attempt->log, NULL) && attempt->log.len) &&
        observation_finished(&run->observation))
        run->faults.trouble = xstrdup("it wrote no log");
    if (watch.is_over)
        faults_drop_last_report(&attempt->log);
    free(watch.log);
    strlist_release(&env);
    strlist_release(&argv);
    return ok;
}

// Takes the log over.
static void read_log(struct attempt *attempt, struct run *run) {
    struct strbuf freed = {0}, *log = &attempt->log, *output = &run->observation.output;
    file_read(attempt->freed, &freed, NULL);
    faults_read(&run->faults, (struct line){log->data, log->len}, freed.data);
    strbuf_add(log, strbuf_text(output), output->len);
    strbuf_release(output);
    *output = *log;
    *log = (struct strbuf){0};
    strbuf_release(&freed);
}

bool program_run(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 struct run_order order, struct run *run) {
    static atomic_uint serial;
    struct attempt attempt = {oracle, worker, test, order,
                              .log_name = xformat(SANDBOX_SCRATCH "/log%u", serial++)};
    attempt.freed = order.frees_nothing ? xstrdup("-")
                                        : xformat("%s/%s.freed", worker->sandbox.work_dir, attempt.log_name);
    attempt.allowance = order.seconds ? GUARD_LEAST_SECONDS + GUARD_SLOWDOWN * order.seconds : 0;
    if (!test->level && oracle->level_count > 1 && oracle->run.has_gate && !order.may_be_cut)
        attempt.allowance += CONFIRMATION_PATIENCE * (oracle->run.turn + attempt.allowance);
    run_release(run);
    observation_begin_step(&run->observation, order.tool ? "compute-sanitizer" : "the program");
    bool is_resident = oracle->levels[test->level].resident && order.build != BUILD_SANITIZED;
    bool ok = (is_resident ? run_by_resident : run_as_process)(&attempt, run);
    if (order.tool)
        read_log(&attempt, run);
    if (is_resident && order.tool && str_starts_with(order.tool, "memcheck"))
        faults_end_with_first_kernel(&run->faults);
    strbuf_release(&attempt.log);
    free(attempt.freed);
    free(attempt.log_name);
    return ok;
}

static bool outputs_differ(const struct oracle *oracle, struct worker *worker, const struct test *test,
                           bool guarded, struct run *run) {
    const struct run_setup *setup = &oracle->run;
    struct observation *actual = &run->observation;
    struct run reference = {0};
    const struct strbuf *expected = &reference.observation.printed;
    // A program that prints nothing has lost its result, which saves the second run.
    bool differ =
        program_run(oracle, worker, test, (struct run_order){.build = BUILD_PLAIN}, run) &&
        (actual->printed.len || setup->mismatch == PRINTOUTS_DIFFER_IN_WORDS) &&
        program_run(oracle, worker, test, (struct run_order){.build = BUILD_REFERENCE}, &reference) &&
        printouts_compare(&actual->printed, expected, oracle->spec.tolerance, NULL) == setup->mismatch &&
        (!guarded || guards_pass(oracle, worker, test, &reference, &actual->output));
    strbuf_addf(&actual->output, "--- with %s:\n%s", oracle->spec.differs_from, strbuf_text(expected));
    run_release(&reference);
    return differ;
}

bool program_shows_failure(const struct oracle *oracle, const struct test *test, const char *tool,
                           const struct run *run) {
    const struct run_setup *setup = &oracle->run;
    if (run->log_bytes > FLOOD_BYTES && !setup->may_flood) // or all later tests would too
        return false;
    if (tool && setup->fault && !kept_fault_find(setup->fault, &run->faults, test->candidate))
        return false;
    return tool && setup->also_alone ? observation_finished(&run->observation)
                                     : signature_matches(&oracle->signature, &run->observation, false);
}

static void add_place(const struct oracle *oracle, const struct test *test, const char *format,
                      const frame_vec *frames, struct strbuf *out) {
    size_t file;
    const struct frame *frame =
        frame_in_candidate(frames, test->candidate, path_basename(oracle->layout.file), &file);
    if (!frame && frames->len && frames->items[0].line) // a header that is not folded in yet
        frame = &frames->items[0];
    if (frame)
        strbuf_addf(out, format, frame->file, frame->line);
}

void program_put_fault_first(const struct oracle *oracle, const struct test *test, struct run *run) {
    const struct fault *fault =
        oracle->run.fault ? kept_fault_find(oracle->run.fault, &run->faults, test->candidate) : NULL;
    if (!fault)
        return;
    struct strbuf output = {0};
    add_place(oracle, test, "%s:%d: ", &fault->frames, &output);
    strbuf_addf(&output, "%s%s%s%s%s", fault->what, fault->kernel ? " in " : "",
                fault->kernel ? fault->kernel : "", fault->detail ? ". " : "",
                fault->detail ? fault->detail : "");
    add_place(oracle, test, ", with %s:%d", &fault->partner, &output);
    strbuf_addf(&output, "\n%s", strbuf_text(&run->observation.output));
    strbuf_release(&run->observation.output);
    run->observation.output = output;
}

// For the note of a rollback.
static void say_what_is_found_instead(const struct run_setup *setup, struct run *run) {
    char *found = fault_describe(&run->faults.list.items[0]);
    struct strbuf output = {0};
    strbuf_addf(&output, "error: %s finds another fault, or another statement's: %s\n%s",
                setup->sanitizer_tool, found, strbuf_text(&run->observation.output));
    strbuf_release(&run->observation.output);
    run->observation.output = output;
    free(found);
}

static bool run_fails(const struct oracle *oracle, struct worker *worker, const struct test *test,
                      bool guarded, struct run *run) {
    const struct run_setup *setup = &oracle->run;
    program_run(oracle, worker, test, (struct run_order){.tool = setup->sanitizer_tool}, run);
    bool fails = program_shows_failure(oracle, test, setup->sanitizer_tool, run);
    if (!fails && !test->level && setup->fault && run->faults.list.len &&
        !kept_fault_find(setup->fault, &run->faults, test->candidate))
        say_what_is_found_instead(setup, run);
    if (fails && setup->also_alone) {
        struct run alone = {0};
        program_run(oracle, worker, test, (struct run_order){0}, &alone);
        fails = program_shows_failure(oracle, test, NULL, &alone);
        strbuf_addf(&run->observation.output, "--- without compute-sanitizer:\n%s",
                    strbuf_text(&alone.observation.output));
        run_release(&alone);
    }
    if (fails)
        program_put_fault_first(oracle, test, run);
    if (guarded)
        guards_note_strangers(oracle, test, run);
    return fails && (!guarded || guards_pass(oracle, worker, test, run, &run->observation.output));
}

bool program_fails(const struct oracle *oracle, struct worker *worker, const struct test *test, bool guarded,
                   struct observation *observation) {
    struct run run = {0};
    bool fails =
        (oracle->spec.differs_from ? outputs_differ : run_fails)(oracle, worker, test, guarded, &run);
    *observation = run.observation;
    faults_release(&run.faults);
    return fails;
}
