#include "autodd/testers/local/builds.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/str.h"

// What guest.inc stands in for.
#define GUEST_WRAPS                                                                                          \
    "--wrap=exit,--wrap=cudaDeviceReset,--wrap=cudaMalloc,--wrap=cuMemAlloc_v2,--wrap=cudaMallocHost,"       \
    "--wrap=cudaHostAlloc,--wrap=cudaMallocManaged,--wrap=cudaMallocAsync,--wrap=cudaMallocPitch"

extern const struct embedded_file autodd_files[];

static const char *const program_paths[] = {
    [BUILD_PLAIN] = SANDBOX_SCRATCH "/program",
    [BUILD_REFERENCE] = SANDBOX_SCRATCH "/reference",
    [BUILD_SANITIZED] = SANDBOX_SCRATCH "/sanitized",
    [BUILD_ALTERED] = SANDBOX_SCRATCH "/altered",
};

const char *build_path(enum build build) {
    return program_paths[build];
}

static void add_sanitizer_flags(struct strlist *argv, bool through_nvcc) {
    // Going on after a finding shows those that it would hide.
    static const char *const flags[] = {"-fsanitize=address", "-fsanitize=undefined",
                                        "-fsanitize-recover=address", WILD_VARIABLES};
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
    if (oracle->run.line_flag)
        strlist_add(&argv, oracle->run.line_flag);
    if (oracle->run.gate)
        strlist_add_owned(&argv,
                          xformat("-Xlinker=%s,--wrap=cudaFree,--wrap=cudaFreeAsync", oracle->run.gate));
    if (build == BUILD_SANITIZED)
        add_sanitizer_flags(&argv, oracle->command.kind == COMMAND_NVCC);
    command_release(&own);
    return argv;
}

// The object's path, or NULL. nvcc hands a C file to its host compiler.
static char *compile_embedded(const struct oracle *oracle, struct worker *worker, const char *name) {
    const char *text = embedded_find(autodd_files, name);
    char *source = xformat("%s/%s.c", oracle->dir, name), *object = xformat("%s/%s.o", oracle->dir, name);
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
        !worker_run(worker, &(struct launch){.argv = argv.items, .limits = oracle->limits}, &run)) {
        free(object);
        object = NULL;
    }
    observation_release(&run);
    compiler_command_release(&meaning);
    strlist_release(&argv);
    free(source);
    return object;
}

void builds_prepare(struct oracle *oracle, struct worker *worker) {
    // A wait at the gate would pass for a hang, and the gate's context for the program's memory. nvcc would
    // split its path.
    if (oracle->command.kind == COMMAND_NVCC && oracle->run.gpus->names.len && !oracle->signature.bound &&
        !strpbrk(oracle->dir, ", "))
        oracle->run.gate = compile_embedded(oracle, worker, "gate.inc");
    oracle->run.has_spare_cores = !oracle->spec.no_shortcuts && 2 * oracle->worker_count <= usable_cores();
    oracle->run.has_gate = oracle->run.gate && !oracle->spec.no_shortcuts;
}

const char *build_line_flag(const struct command *command) {
    struct compiler_command meaning = command_meaning(command);
    bool has_lines = compiler_command_has(&meaning, ROLE_LINE_INFO);
    compiler_command_release(&meaning);
    return has_lines                             ? NULL
           : command->compiler == COMPILER_NVCC  ? "-lineinfo"
           : command->compiler == COMPILER_CLANG ? "-gline-tables-only"
                                                 : NULL;
}

static struct rebuild *plan_rebuild(const struct oracle *oracle, const struct worker *worker,
                                    enum build build, bool lean, const struct strlist *more) {
    struct strlist argv = build_command(oracle, NULL, build);
    char *dir = xformat("%s-%s", program_paths[build], lean ? "lean" : "steps");
    if (more)
        strlist_add_all(&argv, more);
    for (const char *const *guard = lean_guards; lean && *guard; guard++)
        strlist_add_owned(&argv, xformat("-D%s", *guard));
    if (lean)
        strlist_add(&argv, "-Xcompiler=" WILD_VARIABLES);
    struct rebuild *rebuild = rebuild_create(&argv, dir, worker);
    free(dir);
    strlist_release(&argv);
    return rebuild;
}

bool builds_plan(struct oracle *oracle, const struct worker *worker, bool lean) {
    struct run_setup *setup = &oracle->run;
    // A cheap build goes by what has changed in one file.
    if (oracle->command.kind != COMMAND_NVCC || oracle->layout.inputs.len > 1)
        return false;
    // What is altered goes under the altered build's name, so that linking that one leaves the other alone.
    rebuild_free(setup->plain);
    setup->plain =
        plan_rebuild(oracle, worker, oracle->spec.differs_from ? BUILD_PLAIN : BUILD_ALTERED, lean, NULL);
    if (oracle->spec.differs_from)
        setup->reference = plan_rebuild(oracle, worker, BUILD_ALTERED, lean, NULL);
    return setup->plain;
}

bool builds_plan_library(struct oracle *oracle, struct worker *worker, bool lean) {
    struct run_setup *setup = &oracle->run;
    // With any other symbol in sight, the library might never be unloaded.
    static const char script[] = "{ global: autodd_run; local: *; };\n";
    char *exports = path_join(oracle->dir, "exports");
    struct strlist flags = {0};
    rebuild_free(setup->library);
    setup->library = NULL;
    if (setup->guest || (file_write(exports, script, strlen(script), NULL) &&
                         (setup->guest = compile_embedded(oracle, worker, "guest.inc")))) {
        strlist_split_shell(&flags, "-shared -Xcompiler=-fPIC -Xlinker=" GUEST_WRAPS, NULL);
        strlist_add_owned(&flags, xformat("-Xlinker=%s,--version-script=%s,-z,defs", setup->guest, exports));
        setup->library = plan_rebuild(oracle, worker, BUILD_ALTERED, lean, &flags);
    }
    strlist_release(&flags);
    free(exports);
    return setup->library;
}

static struct rebuild *rebuild_for(const struct oracle *oracle, const struct test *test, enum build build) {
    if (oracle->levels[test->level].resident)
        return oracle->run.library;
    return build == BUILD_PLAIN || !oracle->spec.differs_from ? oracle->run.plain : oracle->run.reference;
}

static struct rebuild_order order_for(const struct oracle *oracle, const struct test *test,
                                      enum build build) {
    return (struct rebuild_order){.text = test_file(test)->text,
                                  .len = test_file(test)->len,
                                  .program = program_paths[build],
                                  .reuse_host = !oracle->spec.no_shortcuts,
                                  .has_spare_core = oracle->run.has_spare_cores,
                                  .limits = oracle->limits};
}

bool build_altered(const struct oracle *oracle, struct worker *worker, const struct test *test,
                   struct detour detour, struct observation *observation) {
    struct rebuild_order order = order_for(oracle, test, BUILD_ALTERED);
    order.poison = oracle->run.poison;
    order.detour = detour;
    return rebuild_run(rebuild_for(oracle, test, BUILD_ALTERED), worker, &order, observation);
}

bool build_may_share_memory(const struct oracle *oracle, const struct worker *worker,
                            const struct test *test) {
    const struct rebuild *rebuild = rebuild_for(oracle, test, BUILD_REFERENCE);
    return !oracle->levels[test->level].rebuilt || !rebuild || rebuild_may_share_memory(rebuild, worker);
}

static bool is_built(const struct worker *worker, enum build build) {
    char *path = path_join(worker->sandbox.work_dir, program_paths[build]);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

bool build_rename(const struct worker *worker, enum build from, enum build to) {
    char *old_path = path_join(worker->sandbox.work_dir, program_paths[from]),
         *new_path = path_join(worker->sandbox.work_dir, program_paths[to]);
    bool ok = rename(old_path, new_path) == 0;
    free(new_path);
    free(old_path);
    return ok;
}

bool build_one(const struct oracle *oracle, struct worker *worker, const struct test *test, enum build build,
               struct observation *observation) {
    if (build == BUILD_SANITIZED && is_built(worker, build))
        return true;
    if (oracle->levels[test->level].rebuilt && build != BUILD_SANITIZED && rebuild_for(oracle, test, build)) {
        struct rebuild_order order = order_for(oracle, test, build);
        order.fingerprint = oracle->spec.differs_from ? NULL : &observation->fingerprint;
        return rebuild_run(rebuild_for(oracle, test, build), worker, &order, observation);
    }
    struct strlist argv = build_command(oracle, test->flags, build);
    bool ok = worker_run(worker, &(struct launch){.argv = argv.items, .limits = oracle->limits}, observation);
    strlist_release(&argv);
    return ok;
}

struct batch {
    const struct oracle *oracle;
    const struct test *test;
    enum build builds[BUILD_ALTERED + 1];
    struct observation messages[BUILD_ALTERED + 1]; // by build
};

// The others go on when one fails, unless it is the plain one, whose errors are the ones to report.
static bool build_part(void *context, struct worker *helper, size_t part) {
    struct batch *batch = context;
    enum build build = batch->builds[part];
    if (build == BUILD_ALTERED) {
        struct rebuild_order order = order_for(batch->oracle, batch->test, build);
        rebuild_run(rebuild_for(batch->oracle, batch->test, build), helper, &order, &batch->messages[build]);
        return true;
    }
    return build_one(batch->oracle, helper, batch->test, build, &batch->messages[build]) ||
           build != BUILD_PLAIN;
}

int build_all(const struct oracle *oracle, struct worker *worker, const struct test *test, bool for_guards,
              struct observation *observation) {
    struct batch batch = {oracle, test, {BUILD_PLAIN}, {{0}}};
    size_t count = 1;
    bool has_reference = oracle->spec.differs_from;
    if (has_reference)
        batch.builds[count++] = BUILD_REFERENCE;
    // Beside shortcuts, a real test is a confirmation, which is waited for and likely to need its guards.
    if (for_guards && !test->level && oracle->level_count > 1 &&
        oracle->run.guards.usable >> GUARD_HOST & 1) {
        batch.builds[count++] = BUILD_SANITIZED;
        if (rebuild_for(oracle, test, BUILD_ALTERED) && oracle->run.gpus->names.len)
            batch.builds[count++] = BUILD_ALTERED;
    }
    int failed = !worker_share_out(worker, count, build_part, &batch)                        ? BUILD_PLAIN
                 : has_reference && !observation_succeeded(&batch.messages[BUILD_REFERENCE]) ? BUILD_REFERENCE
                                                                                             : -1;
    enum build reported = failed == BUILD_REFERENCE ? BUILD_REFERENCE : BUILD_PLAIN;
    observation_release(observation);
    *observation = batch.messages[reported];
    for (enum build build = 0; build <= BUILD_ALTERED; build++)
        if (build != reported)
            observation_release(&batch.messages[build]);
    return failed;
}
