#include "autodd/testers/local/program.h"

#include "autodd/testers/local/guards.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

// Each of the tool's runs takes a port, and by default it tries only ten.
#define SANITIZER_OPTIONS                                                                                    \
    "--error-exitcode 99 --print-limit 64 --show-backtrace device --max-connections 500 "                    \
    "--require-cuda-init no"

// How much longer than the input's a guard's run may take.
#define GUARD_SLOWDOWN 4
#define GUARD_LEAST_SECONDS 2.0

void run_release(struct run *run) {
    observation_release(&run->observation);
    faults_release(&run->faults);
}

static void read_log(const struct worker *worker, const char *log_name, const char *freed_path,
                     struct run *run) {
    struct strbuf log = {0}, freed = {0}, *output = &run->observation.output;
    char *path = path_join(worker->sandbox.work_dir, log_name);
    file_read(path, &log, NULL);
    file_read(freed_path, &freed, NULL);
    faults_read(&run->faults, (struct line){log.data, log.len}, freed.data);
    if (!log.len && observation_finished(&run->observation))
        run->faults.trouble = xstrdup("it wrote no log");
    strbuf_add(&log, strbuf_text(output), output->len);
    strbuf_release(output);
    *output = log;
    strbuf_release(&freed);
    free(path);
}

bool program_run(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 struct run_order order, struct run *run) {
    static atomic_uint serial;
    const struct run_setup *setup = &oracle->run;
    struct strlist argv = {0}, env = {0};
    struct launch launch = {.env = &env, .limits = setup->limits, .keep_printed = true};
    struct gate gate = {setup->shares_gpus ? NULL : oracle->dir, setup->turn};
    char *log = xformat(SANDBOX_SCRATCH "/log%u", serial++),
         *freed = xformat("%s/%s.freed", worker->sandbox.work_dir, log);
    if (order.tool) {
        strlist_add(&argv, setup->sanitizer_path);
        strlist_split_shell(&argv, SANITIZER_OPTIONS " --log-file", NULL);
        strlist_add(&argv, log);
        strlist_add(&argv, "--tool");
        strlist_add(&argv, order.tool);
        strlist_add_owned(&env, xformat("AUTODD_FREED=%s", freed));
    }
    strlist_add(&argv, build_path(order.build));
    if (order.build == BUILD_SANITIZED) // the driver maps memory where ASan keeps a gap
        strlist_add(&env, "ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0:halt_on_error=0:symbolize=0");
    if (order.seconds) {
        double allowed = GUARD_LEAST_SECONDS + GUARD_SLOWDOWN * order.seconds;
        launch.limits = (struct limits){.timeout = launch.limits.timeout + allowed};
        gate.turn += allowed;
    }
    if (oracle->levels[test->level].one_queue)
        strlist_add(&env, "CUDA_DEVICE_MAX_CONNECTIONS=1");
    launch.argv = argv.items;
    run_release(run);
    observation_begin_step(&run->observation, order.tool ? "compute-sanitizer" : "the program");
    bool ok =
        gpus_run(setup->gpus, test->rank, setup->has_gate ? &gate : NULL, worker, launch, &run->observation);
    if (order.tool)
        read_log(worker, log, freed, run);
    free(freed);
    free(log);
    strlist_release(&env);
    strlist_release(&argv);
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

static bool run_fails(const struct oracle *oracle, struct worker *worker, const struct test *test,
                      bool guarded, struct run *run) {
    const struct run_setup *setup = &oracle->run;
    program_run(oracle, worker, test, (struct run_order){.tool = setup->sanitizer_tool}, run);
    bool fails = program_shows_failure(oracle, test, setup->sanitizer_tool, run);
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
