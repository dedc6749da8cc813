#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "irdump/dump/ledger.h"
#include "irdump/stages/passes.h"
#include "irdump/stages/printed_ir.h"
#include "irdump/stages/replay.h"
#include "irdump/stages/tools.h"
#include "irdump/stages/waiting.h"
#include "irdump/text/scan.h"

// Only a whole module has the line table, and it is printed once for each function, which with inlining
// switched off can mean thousands of times.
enum { MOST_FUNCTIONS_FOR_LINES = 40 };

const char *snapshots_caveat(const struct dump *dump, const struct target *target) {
    if (dump->request.driver == DRIVER_CLANG)
        return "Snapshot N is clang's true IR just after pass N. For a code generator pass, it is the IR at "
               "instruction selection with the later passes off.";
    if (number_after(target->arch, "_") >= 100)
        return "Snapshot N is the code at instruction selection with only the first N listed passes on, not "
               "the IR in mid-pipeline. From compute_100 on only the back end's passes can be switched off: "
               "inlining and unrolling are already in snapshot 0.";
    return "Snapshot N is the code at instruction selection with only the first N optional passes on, not "
           "the IR in mid-pipeline: the passes that cannot be switched off have all run.";
}

static char *file_of(const struct snapshots *snapshots, int limit, enum artifact artifact) {
    return xformat("stages/%s/passes/%d.%s", snapshots->target->arch, limit,
                   artifact == STAGE_NVVM ? "ll" : artifact_names[artifact]);
}

static char *path_of(const struct snapshots *snapshots, int limit, enum artifact artifact) {
    char *file = file_of(snapshots, limit, artifact), *path = dump_path(snapshots->dump, file);
    free(file);
    return path;
}

static bool store(const struct snapshots *snapshots, int limit, enum artifact artifact,
                  const struct strbuf *text, struct error *error) {
    char *file = file_of(snapshots, limit, artifact);
    bool ok = dump_write(snapshots->dump, file, text, error);
    free(file);
    return ok;
}

static bool is_stored(const struct snapshots *snapshots, int limit, enum artifact artifact) {
    char *file = file_of(snapshots, limit, artifact);
    bool is_whole = dump_check(snapshots->dump, file, NULL);
    free(file);
    return is_whole;
}

bool snapshot_exists(const struct snapshots *snapshots, int limit) {
    return is_stored(snapshots, limit, STAGE_NVVM) && is_stored(snapshots, limit, STAGE_PTX);
}

static bool has_few_functions(const struct pass_list *list) {
    struct strmap functions = {0};
    for (size_t i = 0; i < list->passes.len && functions.len <= MOST_FUNCTIONS_FOR_LINES; i++)
        if (!str_starts_with(list->passes.items[i].function, "llvm."))
            strmap_at(&functions, list->passes.items[i].function, strlen(list->passes.items[i].function));
    bool few = functions.len <= MOST_FUNCTIONS_FOR_LINES;
    strmap_release(&functions);
    return few;
}

// A compile that fails at a limit leaves an empty PTX, so that it is not tried again.
static bool compile_snapshot(const struct snapshots *snapshots, int limit, struct error *error) {
    int ordinal = snapshots->list->passes.items[limit ? limit - 1 : 0].ordinal;
    char limit_option[48], print_option[48] = "-print-isel-input";
    snprintf(limit_option, sizeof limit_option, "-opt-bisect-limit=%d", limit);
    if (ordinal)
        snprintf(print_option, sizeof print_option, "-print-after-pass-number=%d", ordinal);
    if (ordinal && !limit) // the first pass only annotates, and a pass that is off prints nothing
        snprintf(limit_option, sizeof limit_option, "-opt-bisect-limit=1");
    bool whole = ordinal || has_few_functions(snapshots->list);
    struct replay replay = {(const char *[]){limit_option, NULL},
                            (const char *[]){print_option, whole ? "-print-module-scope" : NULL, NULL},
                            false};
    struct replay_result result;
    struct strbuf ir = {0}, ptx = {0};
    bool ok = replay_run(snapshots->dump, snapshots->target, &replay, &result, error) &&
              (!result.passed || file_read(result.ptx_path, &ptx, error));
    extract_llvm_ir(result.log.data, &ir);
    ok = ok && store(snapshots, limit, STAGE_PTX, &ptx, error) &&
         store(snapshots, limit, STAGE_NVVM, &ir, error);
    replay_result_release(&result);
    strbuf_release(&ir);
    strbuf_release(&ptx);
    return ok;
}

struct task {
    const struct snapshots *snapshots;
    int limit;
    bool ok;
    struct error error;
};

static void run_task(void *tasks, size_t index) {
    struct task *task = (struct task *)tasks + index;
    task->ok = compile_snapshot(task->snapshots, task->limit, &task->error);
}

bool snapshots_make(struct snapshots *snapshots, const int *limits, size_t count, struct error *error) {
    VEC(struct task) tasks = {0};
    for (size_t i = 0; i < count; i++)
        if (!snapshot_exists(snapshots, limits[i]))
            vec_push(&tasks, (struct task){.snapshots = snapshots, .limit = limits[i]});
    bool ok = !tasks.len || replay_is_possible(snapshots->dump, snapshots->target, error) ||
              error_prefix(error, "no snapshot %d in %s", tasks.items[0].limit, snapshots->dump->name);
    if (ok) {
        parallel_for_showing(tasks.len, run_task, tasks.items, "compiling snapshots");
        snapshots->compiles += (int)tasks.len;
    }
    for (size_t i = 0; ok && i < tasks.len; i++)
        if (!tasks.items[i].ok)
            ok = error_set(error, "%s", tasks.items[i].error.message);
    vec_release(&tasks);
    return ok;
}

static bool assemble(const struct snapshots *snapshots, int limit, const char *cubin, struct error *error) {
    const struct target *target = snapshots->target;
    if (target->missing[ARTIFACT_CUBIN])
        return error_set(error, "%s", target->missing[ARTIFACT_CUBIN]);
    struct strlist argv = {0};
    struct process_result result = {0};
    char *file = file_of(snapshots, limit, ARTIFACT_CUBIN);
    bool ok = ptxas_command(snapshots->dump, target->arch, &argv, error) &&
              ledger_expect(snapshots->dump->dir, file, error);
    strlist_add_owned(&argv, path_of(snapshots, limit, STAGE_PTX));
    strlist_add(&argv, "-o");
    strlist_add(&argv, cubin);
    ok = ok && process_run(&(struct process_spec){.argv = argv.items, .merge_output = true}, &result, error);
    if (ok && !process_succeeded(&result))
        ok = error_set(error, "ptxas rejects snapshot %d: %.*s", limit,
                       (int)strcspn(strbuf_text(&result.out), "\n"), strbuf_text(&result.out));
    ok = ok && ledger_adopt(snapshots->dump->dir, file, error);
    free(file);
    process_result_release(&result);
    strlist_release(&argv);
    return ok;
}

static bool make_sass(struct snapshots *snapshots, int limit, struct error *error) {
    struct strbuf sass = {0};
    char *cubin = snapshot_path(snapshots, limit, ARTIFACT_CUBIN, error);
    bool ok = cubin && disassemble(snapshots->dump, cubin, NULL, &sass, error) &&
              store(snapshots, limit, STAGE_SASS, &sass, error);
    free(cubin);
    strbuf_release(&sass);
    return ok;
}

char *snapshot_path(struct snapshots *snapshots, int limit, enum artifact artifact, struct error *error) {
    char *path = path_of(snapshots, limit, artifact);
    bool ok = snapshots_make(snapshots, &limit, 1, error);
    if (ok && artifact == ARTIFACT_CUBIN && !is_stored(snapshots, limit, artifact))
        ok = assemble(snapshots, limit, path, error);
    if (ok && artifact == STAGE_SASS && !is_stored(snapshots, limit, artifact))
        ok = make_sass(snapshots, limit, error);
    if (ok)
        return path;
    free(path);
    return NULL;
}

bool snapshot_load(struct snapshots *snapshots, int limit, enum artifact stage, struct listing *listing,
                   struct error *error) {
    *listing = (struct listing){0};
    struct strbuf text = {0};
    char *path = snapshot_path(snapshots, limit, stage, error);
    bool ok = path && file_read(path, &text, error);
    if (ok)
        listing_parse(listing, snapshots->dump, snapshots->target, stage, &text, NULL);
    strbuf_release(&text);
    free(path);
    return ok;
}
