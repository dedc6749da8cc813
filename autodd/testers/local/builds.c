#include "autodd/testers/local/builds.h"

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

extern const struct embedded_file autodd_files[];

static const char *const program_paths[] = {
    [BUILD_PLAIN] = SANDBOX_SCRATCH "/program",
    [BUILD_REFERENCE] = SANDBOX_SCRATCH "/reference",
    [BUILD_SANITIZED] = SANDBOX_SCRATCH "/sanitized",
    [BUILD_POISONED] = SANDBOX_SCRATCH "/poisoned",
};

const char *build_path(enum build build) {
    return program_paths[build];
}

static void add_sanitizer_flags(struct strlist *argv, bool through_nvcc) {
    // The pattern makes a read of an uninitialised variable change the output.
    static const char *const flags[] = {"-fsanitize=address", "-fsanitize=undefined",
                                        "-fno-sanitize-recover=all", "-ftrivial-auto-var-init=pattern"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        strlist_add_owned(argv, xformat("%s%s", through_nvcc ? "-Xcompiler=" : "", flags[i]));
}

static struct strlist build_command(const struct oracle *oracle, const struct strlist *flags,
                                    enum build build) {
    struct strlist argv = {0};
    struct command own = flags ? command_with_flags(&oracle->command, flags) : (struct command){0};
    command_expand(flags ? &own : &oracle->command, oracle->layout.file, SANDBOX_SCRATCH, &argv);
    strlist_remove(&argv, argv.len - 1); // the value of -o
    strlist_add(&argv, program_paths[build]);
    if (build != BUILD_PLAIN)
        strlist_add_all(&argv, &oracle->run.reference_flags);
    if (build == BUILD_SANITIZED)
        add_sanitizer_flags(&argv, oracle->command.kind == COMMAND_NVCC);
    command_release(&own);
    return argv;
}

// The object's path, or NULL. nvcc hands a C file to its host compiler.
static char *compile_gate(struct oracle *oracle) {
    const char *text = embedded_find(autodd_files, "gate.inc");
    char *source = path_join(oracle->dir, "gate.c"), *object = path_join(oracle->dir, "gate.o");
    struct strlist argv = {0};
    struct observation run = {0};
    strlist_add(&argv, oracle->command.words.items[0]);
    struct compiler_command meaning = command_meaning(&oracle->command);
    if (compiler_command_last(&meaning, ROLE_HOST_COMPILER))
        strlist_add_owned(&argv, xformat("-ccbin=%s", compiler_command_last(&meaning, ROLE_HOST_COMPILER)));
    strlist_split_shell(&argv, "-Xcompiler=-fPIC -c -o", NULL);
    strlist_add(&argv, object);
    strlist_add(&argv, source);
    if (!file_write(source, text, strlen(text), NULL) ||
        !worker_run(&oracle->workers[0], &(struct launch){.argv = argv.items, .limits = oracle->limits},
                    &run)) {
        free(object);
        object = NULL;
    }
    observation_release(&run);
    compiler_command_release(&meaning);
    strlist_release(&argv);
    free(source);
    return object;
}

static struct rebuild *plan_rebuild(const struct oracle *oracle, enum build build, const char *gate) {
    struct strlist argv = build_command(oracle, NULL, build);
    char *dir = xformat("%s-steps", program_paths[build]);
    struct rebuild *rebuild = rebuild_create(&argv, dir, gate, &oracle->workers[0]);
    free(dir);
    strlist_release(&argv);
    return rebuild;
}

void builds_plan(struct oracle *oracle) {
    struct run_setup *setup = &oracle->run;
    // A cheap build goes by what has changed in one file.
    if (oracle->command.kind != COMMAND_NVCC || oracle->layout.inputs.len > 1)
        return;
    // A wait at the gate would pass for a hang, and the gate's context for the program's memory.
    bool wants_gate = setup->gpus->names.len && !oracle->spec.no_shortcuts && !oracle->signature.bound;
    char *gate = wants_gate ? compile_gate(oracle) : NULL;
    setup->plain = plan_rebuild(oracle, BUILD_PLAIN, gate);
    // Under the poisoned build's name, so that linking that one leaves the reference alone.
    setup->reference = oracle->spec.differs_from ? plan_rebuild(oracle, BUILD_POISONED, gate) : NULL;
    setup->has_gate = gate && setup->plain;
    free(gate);
}

bool build_is_cheap(const struct oracle *oracle, const struct test *test, enum build build) {
    return oracle->levels[test->level].rebuilt && build != BUILD_SANITIZED &&
           (build == BUILD_PLAIN ? oracle->run.plain : oracle->run.reference);
}

bool build_one(const struct oracle *oracle, struct worker *worker, const struct test *test, enum build build,
               struct observation *observation) {
    bool cheap = build_is_cheap(oracle, test, build), poisoned = build == BUILD_POISONED;
    if (cheap || poisoned) {
        struct rebuild_order order = {.text = test_file(test)->text,
                                      .len = test_file(test)->len,
                                      .program = program_paths[build],
                                      .poison = poisoned ? oracle->run.poison : POISON_NONE,
                                      .reuse_host = cheap,
                                      .reuse_ptx = cheap && poisoned,
                                      .limits = oracle->limits};
        return rebuild_run(build == BUILD_PLAIN ? oracle->run.plain : oracle->run.reference, worker, &order,
                           observation);
    }
    struct strlist argv = build_command(oracle, test->flags, build);
    bool ok = worker_run(worker, &(struct launch){.argv = argv.items, .limits = oracle->limits}, observation);
    strlist_release(&argv);
    return ok;
}

struct pair {
    const struct oracle *oracle;
    const struct test *test;
    struct observation builds[BUILD_REFERENCE + 1];
};

static bool build_part(void *context, struct worker *helper, size_t part) {
    struct pair *pair = context;
    // The plain build goes on regardless, since its errors are the ones to report.
    return build_one(pair->oracle, helper, pair->test, (enum build)part, &pair->builds[part]) ||
           part == BUILD_REFERENCE;
}

int build_both(const struct oracle *oracle, struct worker *worker, const struct test *test,
               struct observation *observation) {
    struct pair pair = {.oracle = oracle, .test = test};
    bool has_reference = oracle->spec.differs_from;
    int failed = !worker_share_out(worker, 1 + has_reference, build_part, &pair)          ? BUILD_PLAIN
                 : has_reference && !observation_succeeded(&pair.builds[BUILD_REFERENCE]) ? BUILD_REFERENCE
                                                                                          : -1;
    observation_release(observation);
    *observation = pair.builds[failed == BUILD_REFERENCE];
    observation_release(&pair.builds[failed != BUILD_REFERENCE]);
    return failed;
}

void build_list_warnings(const struct observation *build, struct strlist *warnings) {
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

bool build_for_test(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct observation *observation) {
    bool ok = build_both(oracle, worker, test, observation) < 0;
    struct strlist warnings = {0};
    build_list_warnings(observation, &warnings);
    for (size_t i = 0; i < warnings.len; i++)
        ok &= strlist_contains(&oracle->run.warnings, warnings.items[i]);
    strlist_release(&warnings);
    return ok;
}
