#include "autodd/testers/local/program.h"

#include "autodd/testers/local/guards.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// A sanitizer's start alone takes seconds.
#define SANITIZER_SLOWDOWN 10

// compute-sanitizer shares the program's stdout.
static void drop_sanitizer_lines(struct strbuf *printed) {
    struct strbuf kept = {0};
    for (struct line rest = {printed->data, printed->len}, line; line_next(&rest, &line);) {
        const char *own = memmem(line.text, line.len, "========= ", 10);
        strbuf_add(&kept, line.text, (size_t)((own ? own : rest.text) - line.text));
    }
    strbuf_release(printed);
    *printed = kept;
}

bool program_run(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 enum build build, const char *tool, struct observation *observation) {
    struct strlist argv = {0}, env = {0};
    struct launch launch = {.env = &env, .limits = oracle->run.limits, .keep_printed = true};
    if (tool) {
        strlist_add(&argv, oracle->run.sanitizer_path);
        strlist_split_shell(&argv, "--error-exitcode 99 --print-limit 10 --show-backtrace no --tool", NULL);
        strlist_add(&argv, tool);
    }
    if (tool && build != BUILD_PLAIN)
        strlist_split_shell(&argv, "--require-cuda-init no", NULL);
    strlist_add(&argv, build_path(build));
    if (build == BUILD_SANITIZED) // the driver maps memory where ASan keeps a gap
        strlist_add(&env, "ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0");
    if (build == BUILD_SANITIZED || (tool && build != BUILD_PLAIN))
        launch.limits = (struct limits){.timeout = launch.limits.timeout * SANITIZER_SLOWDOWN};
    if (oracle->levels[test->level].one_queue)
        strlist_add(&env, "CUDA_DEVICE_MAX_CONNECTIONS=1");
    launch.argv = argv.items;
    observation_begin_step(observation, tool ? "compute-sanitizer" : "the program");
    struct gate gate = {oracle->dir,
                        oracle->run.turn * (tool && build != BUILD_PLAIN ? SANITIZER_SLOWDOWN : 1)};
    bool gated = oracle->run.has_gate && build_is_cheap(oracle, test, build);
    bool ok = gpus_run(oracle->run.gpus, test->rank, gated ? &gate : NULL, worker, launch, observation);
    if (tool)
        drop_sanitizer_lines(&observation->printed);
    strlist_release(&env);
    strlist_release(&argv);
    return ok;
}

static bool outputs_differ(const struct oracle *oracle, struct worker *worker, const struct test *test,
                           struct observation *actual) {
    const struct run_setup *setup = &oracle->run;
    struct observation reference = {0};
    // A program that prints nothing has lost its result, which saves the second run.
    bool differ = program_run(oracle, worker, test, BUILD_PLAIN, NULL, actual) &&
                  (actual->printed.len || setup->mismatch == PRINTOUTS_DIFFER_IN_WORDS) &&
                  program_run(oracle, worker, test, BUILD_REFERENCE, NULL, &reference) &&
                  printouts_compare(&actual->printed, &reference.printed, oracle->spec.tolerance, NULL) ==
                      setup->mismatch;
    const struct strbuf *expected = &reference.printed;
    differ = differ && guards_pass(oracle, worker, test, expected, &actual->output);
    strbuf_addf(&actual->output, "--- with %s:\n%s", oracle->spec.differs_from, strbuf_text(expected));
    observation_release(&reference);
    return differ;
}

bool program_fails(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   struct observation *observation) {
    if (oracle->spec.differs_from)
        return outputs_differ(oracle, worker, test, observation);
    program_run(oracle, worker, test, BUILD_PLAIN, oracle->run.sanitizer_tool, observation);
    return signature_matches(&oracle->signature, observation, false);
}
