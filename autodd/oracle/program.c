#include "autodd/oracle/program.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

// A sanitizer's start alone takes seconds.
#define SANITIZER_SLOWDOWN 10

static const char *const program_paths[] = {
    [BUILD_PLAIN] = SANDBOX_SCRATCH "/program",
    [BUILD_REFERENCE] = SANDBOX_SCRATCH "/reference",
    [BUILD_SANITIZED] = SANDBOX_SCRATCH "/sanitized",
};

static void add_sanitizer_flags(struct strlist *argv, bool through_nvcc) {
    // The pattern makes a read of an uninitialised variable change the output.
    static const char *const flags[] = {"-fsanitize=address", "-fsanitize=undefined",
                                        "-fno-sanitize-recover=all", "-ftrivial-auto-var-init=pattern"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        strlist_add_owned(argv, xformat("%s%s", through_nvcc ? "-Xcompiler=" : "", flags[i]));
}

bool program_build(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   enum build build, struct observation *observation) {
    struct strlist argv = {0};
    struct command own =
        test->flags ? command_with_flags(&oracle->command, test->flags) : (struct command){0};
    command_expand(test->flags ? &own : &oracle->command, oracle->layout.file, SANDBOX_SCRATCH, &argv);
    strlist_remove(&argv, argv.len - 1); // the value of -o
    strlist_add(&argv, program_paths[build]);
    if (build != BUILD_PLAIN)
        strlist_add_all(&argv, &oracle->run.reference_flags);
    if (build == BUILD_SANITIZED)
        add_sanitizer_flags(&argv, oracle->command.kind == COMMAND_NVCC);
    bool ok = worker_run(worker, &(struct launch){.argv = argv.items, .limits = oracle->limits}, observation);
    command_release(&own);
    strlist_release(&argv);
    return ok;
}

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
    strlist_add(&argv, program_paths[build]);
    if (build == BUILD_SANITIZED) // the driver maps memory where ASan keeps a gap
        strlist_add(&env, "ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0");
    if (build == BUILD_SANITIZED || (tool && build != BUILD_PLAIN))
        launch.limits = (struct limits){.timeout = launch.limits.timeout * SANITIZER_SLOWDOWN};
    if (oracle->levels[test->level].one_queue)
        strlist_add(&env, "CUDA_DEVICE_MAX_CONNECTIONS=1");
    launch.argv = argv.items;
    observation_begin_step(observation, tool ? "compute-sanitizer" : "the program");
    bool ok = gpus_run(oracle->run.gpus, test->rank, worker, launch, observation);
    if (tool)
        drop_sanitizer_lines(&observation->printed);
    strlist_release(&env);
    strlist_release(&argv);
    return ok;
}

void program_list_warnings(const struct observation *build, struct strlist *warnings) {
    static const char *const signs[] = {
        "before its value is set", "missing return statement",
        "no return statement",     "should return a value",
        "does not return a value", "subscript out of range",
        "division by zero",        "shift count is",
        "right operand of \"%\"",  "format string",
        "uninitialized",           "address of local",
        "pointer to local",        "reference to local",
    };
    struct strbuf normal = {0};
    for (struct line rest = {build->output.data, build->output.len}, line; line_next(&rest, &line);) {
        for (size_t i = 0; i < COUNT_OF(signs); i++) {
            if (memmem(line.text, line.len, signs[i], strlen(signs[i])) &&
                message_rank(line) == MESSAGE_WARNING) {
                message_normalize(line, &normal);
                strlist_add(warnings, strbuf_text(&normal));
            }
        }
    }
    strbuf_release(&normal);
}

bool program_build_all(const struct oracle *oracle, struct worker *worker, const struct test *test,
                       struct observation *observation) {
    bool ok = program_build(oracle, worker, test, BUILD_PLAIN, observation);
    struct strlist warnings = {0};
    program_list_warnings(observation, &warnings);
    for (size_t i = 0; i < warnings.len; i++)
        ok &= strlist_contains(&oracle->run.warnings, warnings.items[i]);
    strlist_release(&warnings);
    return ok &&
           (!oracle->spec.differs_from || program_build(oracle, worker, test, BUILD_REFERENCE, observation));
}

static bool run_prints(const struct oracle *oracle, struct worker *worker, const struct test *test,
                       enum build build, const char *tool, const struct strbuf *expected,
                       struct observation *observation) {
    observation_release(observation);
    return program_run(oracle, worker, test, build, tool, observation) &&
           printouts_compare(&observation->printed, expected, oracle->spec.tolerance, NULL) ==
               PRINTOUTS_AGREE;
}

bool program_passes_guard(const struct oracle *oracle, struct worker *worker, const struct test *test,
                          enum guard guard, const struct strbuf *expected, struct observation *observation) {
    static const char *const tools[GUARD_COUNT] = {
        [GUARD_MEMCHECK] = "memcheck", [GUARD_INITCHECK] = "initcheck", [GUARD_RACECHECK] = "racecheck"};
    if (guard != GUARD_HOST)
        return run_prints(oracle, worker, test, BUILD_REFERENCE, tools[guard], expected, observation);
    return program_build(oracle, worker, test, BUILD_SANITIZED, observation) &&
           run_prints(oracle, worker, test, BUILD_SANITIZED, NULL, expected, observation);
}

static bool passes_guards(const struct oracle *oracle, struct worker *worker, const struct test *test,
                          const struct strbuf *expected) {
    const struct run_setup *setup = &oracle->run;
    unsigned guards = oracle->levels[test->level].unguarded ? setup->shortcut_guards : setup->guards;
    bool passes = true;
    for (enum guard guard = 0; passes && guard < GUARD_COUNT; guard++) {
        struct observation run = {0};
        passes = !(guards >> guard & 1) || program_passes_guard(oracle, worker, test, guard, expected, &run);
        if (!passes && !worker_stopped(worker))
            *setup->objections |= 1U << guard;
        observation_release(&run);
    }
    return passes;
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
    differ = differ && passes_guards(oracle, worker, test, expected);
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
