// The stages that cost another run of a tool. Each is a function from a target to a text.
#include "irdump/stages/stages.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/toolchain/cuda.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/passes.h"
#include "irdump/stages/printed_ir.h"
#include "irdump/stages/replay.h"
#include "irdump/stages/stamps.h"
#include "irdump/stages/trace.h"
#include "irdump/text/scan.h"

// UNSUPPORTED is remembered in the manifest; trouble that the user may put right is not.
enum outcome { MADE, UNSUPPORTED, TROUBLE };

char *dump_find_tool(const struct dump *dump, const char *name, struct error *error) {
    char *bin = path_dirname(dump->request.compiler), *path = path_join(bin, name);
    free(bin);
    if (dump->made_here && *path == '/' && dump->request.driver != DRIVER_CLANG && access(path, X_OK) == 0)
        return path;
    free(path);
    return cuda_find_tool(name, error);
}

char *dump_find_step_tool(const struct dump *dump, const char *word) {
    return process_find_program(word, strlist_value(&dump->env, "PATH"));
}

bool disassemble(const struct dump *dump, const char *cubin_path, struct strbuf *sass, struct error *error) {
    char *nvdisasm = dump_find_tool(dump, "nvdisasm", NULL);
    if (!nvdisasm)
        return error_set(
            error, "cannot find nvdisasm: it is in the full CUDA Toolkit, in nvidia-cuda-nvdisasm on PyPI "
                   "and in cuda-nvdisasm on conda-forge; put it on PATH (in $KERF_CUDA/bin if that is set), "
                   "or let Kerf's ./dev install it");
    struct process_spec spec = {.argv = (char *[]){nvdisasm, "-c", "-gi", (char *)cubin_path, NULL}};
    struct process_result result;
    bool ok = process_run(&spec, &result, error);
    if (ok && !process_succeeded(&result)) {
        const char *message = strbuf_text(&result.err);
        ok = error_set(error, "%s failed: %.*s", nvdisasm, (int)strcspn(message, "\n"), message);
    }
    strbuf_add(sass, strbuf_text(&result.out), result.out.len);
    process_result_release(&result);
    free(nvdisasm);
    return ok;
}

static enum outcome make_sass(const struct dump *dump, const struct target *target, struct strbuf *out,
                              struct error *error) {
    char *cubin = dump_path(dump, target->files[ARTIFACT_CUBIN]);
    bool ok = dump_check(dump, target->files[ARTIFACT_CUBIN], error) && disassemble(dump, cubin, out, error);
    free(cubin);
    return ok ? MADE : TROUBLE;
}

static enum outcome nothing_came(const struct dump *dump, const struct target *target, const char *option,
                                 struct error *error) {
    if (!target->files[STAGE_PTX] && !target->missing[STAGE_PTX]) {
        error_set(error, "the compile fails before that");
        return TROUBLE;
    }
    if (!target->kernels.len)
        error_set(error, "there is no device code");
    else
        error_set(error, "%s gives nothing for %s with %s", dump->toolchain, target->arch, option);
    return UNSUPPORTED;
}

static enum outcome make_nvvm(const struct dump *dump, const struct target *target, struct strbuf *out,
                              struct error *error) {
    // Only a whole module has the line table, and it is printed once for each function.
    const double most_bytes = 5e8, module_bytes_per_ptx_byte = 3;
    char *ptx = target->files[STAGE_PTX] ? dump_path(dump, target->files[STAGE_PTX]) : NULL;
    struct stat info;
    double ptx_bytes = ptx && stat(ptx, &info) == 0 ? (double)info.st_size : 0;
    bool whole = ptx_bytes * module_bytes_per_ptx_byte * (double)target->kernels.len < most_bytes;
    free(ptx);
    const char *const options[] = {"-print-isel-input", whole ? "-print-module-scope" : NULL, NULL};
    struct replay_result result;
    bool ran = replay_run(dump, target, &(struct replay){.codegen_options = options}, &result, error);
    extract_llvm_ir(result.log.data, out);
    replay_result_release(&result);
    return !ran ? TROUBLE : out->len ? MADE : nothing_came(dump, target, options[0], error);
}

static enum outcome make_mir(const struct dump *dump, const struct target *target, struct strbuf *out,
                             struct error *error) {
    static const char *const old_option[] = {"-print-machineinstrs", NULL};
    static const char *const new_option[] = {"-print-changed=quiet", NULL};
    const struct replay ways[] = {{.codegen_options = old_option}, {.optimizer_options = new_option}};
    // The likelier way first: NVIDIA moved to a recent LLVM with compute_100.
    bool is_recent = dump->request.driver == DRIVER_CLANG || number_after(target->arch, "_") >= 100;
    for (size_t i = 0; !out->len && i < COUNT_OF(ways); i++) {
        struct replay_result result;
        bool ran = replay_run(dump, target, &ways[(i + is_recent) % COUNT_OF(ways)], &result, error);
        extract_machine_ir(result.log.data, out);
        replay_result_release(&result);
        if (!ran)
            return TROUBLE;
    }
    return out->len ? MADE : nothing_came(dump, target, "-print-machineinstrs or -print-changed", error);
}

static enum outcome make_templates(const struct dump *dump, const struct target *target, struct strbuf *out,
                                   struct error *error) {
    struct replay_result result;
    struct mapped_file json;
    bool ran = replay_run(dump, target, &(struct replay){.time_trace = true}, &result, error);
    if (ran && file_map(result.trace_path, &json, NULL)) {
        trace_convert(json.data, json.size, out);
        file_unmap(&json);
    }
    replay_result_release(&result);
    return !ran ? TROUBLE : out->len ? MADE : nothing_came(dump, target, "its time trace", error);
}

static enum outcome make_passes(const struct dump *dump, const struct target *target, struct strbuf *out,
                                struct error *error) {
    return !passes_survey(dump, target, out, error) ? TROUBLE
           : out->len                               ? MADE
                                                    : nothing_came(dump, target, "-opt-bisect-limit", error);
}

static const struct maker {
    enum artifact artifact;
    const char *file;
    enum outcome (*make)(const struct dump *dump, const struct target *target, struct strbuf *out,
                         struct error *error);
} makers[] = {
    {STAGE_TEMPLATES, "templates.tsv", make_templates},
    {STAGE_NVVM, "nvvm.ll", make_nvvm},
    {STAGE_MIR, "mir.txt", make_mir},
    {ARTIFACT_PASSES, "passes.tsv", make_passes},
    {STAGE_SASS, "sass.txt", make_sass},
};

struct task {
    const struct dump *dump;
    const struct target *target;
    const struct maker *maker;
    struct error *error;
    enum outcome outcome;
    struct strbuf text;
};

static bool explain_absence(const struct dump *dump, struct error *error) {
    const struct step *failed = dump_failed_step(dump);
    return failed ? error_set(error, "the compile failed earlier, in %s", failed->name)
                  : error_set(error, "the compiler did not write it");
}

static void run_task(void *tasks, size_t index) {
    struct task *task = (struct task *)tasks + index;
    const struct target *target = task->target;
    task->outcome = TROUBLE;
    if (task->maker->artifact != STAGE_SASS) {
        if (!replay_is_possible(task->dump, target, task->error))
            return;
    } else if (!target->files[ARTIFACT_CUBIN]) {
        if (target->missing[ARTIFACT_CUBIN])
            error_set(task->error, "%s", target->missing[ARTIFACT_CUBIN]);
        else
            explain_absence(task->dump, task->error);
        return;
    }
    task->outcome = task->maker->make(task->dump, target, &task->text, task->error);
}

static void keep_result(struct dump *dump, struct target *target, struct task *task) {
    const char *file = dump_string(dump, "stages/%s/%s", target->arch, task->maker->file);
    if (task->outcome == MADE && dump_write(dump, file, &task->text, task->error))
        target->files[task->maker->artifact] = file;
    else if (task->outcome == UNSUPPORTED)
        target->missing[task->maker->artifact] = dump_string(dump, "%s", task->error->message);
    strbuf_release(&task->text);
}

static bool lacks(const struct target *target, enum artifact artifact, unsigned wanted) {
    return (wanted >> artifact & 1) && !target->files[artifact] && !target->missing[artifact];
}

static void forget_if_cut_short(const struct dump *dump, struct target *target, enum artifact artifact) {
    const char *file = target->files[artifact];
    if (file && !dump_check(dump, file, NULL)) {
        cli_warning("%s/%s is cut short or gone, so it must be made again", dump->name, file);
        target->files[artifact] = NULL;
    }
}

static void add_host_side(struct dump *dump, struct target *target, struct error *reasons) {
    struct error error;
    if (replay_is_possible(dump, target, &error) && stamps_hold(dump, &error) &&
        compile_host_side(dump, &error))
        error_set(&error, "the host side does not compile; see %s/build/messages.txt", dump->name);
    reasons[STAGE_HOST] = reasons[ARTIFACT_HOST_II] = error;
}

// `wanted` has a bit for each artifact.
static void ensure(struct dump *dump, struct target *target, unsigned wanted, struct error *reasons) {
    struct task tasks[COUNT_OF(makers)];
    size_t count = 0;
    for (enum artifact artifact = 0; artifact < ARTIFACT_COUNT; artifact++)
        explain_absence(dump, &reasons[artifact]);
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        if (wanted >> makers[i].artifact & 1)
            forget_if_cut_short(dump, target, makers[i].artifact);
        if (lacks(target, makers[i].artifact, wanted))
            tasks[count++] =
                (struct task){dump, target, &makers[i], &reasons[makers[i].artifact], TROUBLE, {0}};
    }
    parallel_for(count, 0, run_task, tasks);
    for (size_t i = 0; i < count; i++)
        keep_result(dump, target, &tasks[i]);
    bool adds_host = dump->request.driver == DRIVER_NVCC && dump->request.device_only &&
                     (lacks(target, STAGE_HOST, wanted) || lacks(target, ARTIFACT_HOST_II, wanted));
    if (adds_host)
        add_host_side(dump, target, reasons);
    if (count || adds_host)
        dump_save(dump, NULL); // if this fails, the stage is only made again next time
    for (enum artifact artifact = 0; artifact < ARTIFACT_COUNT; artifact++)
        if (target->files[artifact] || target->missing[artifact])
            error_set(&reasons[artifact], "%s", target->files[artifact] ? "" : target->missing[artifact]);
}

bool stage_ensure(struct dump *dump, struct target *target, enum artifact artifact, struct error *error) {
    struct error reasons[ARTIFACT_COUNT];
    ensure(dump, target, 1U << artifact, reasons);
    return target->files[artifact] || error_set(error, "no %s in %s: %s", artifact_names[artifact],
                                                dump->name, reasons[artifact].message);
}

void stages_ensure_all(struct dump *dump, struct target *target, struct error reasons[ARTIFACT_COUNT]) {
    ensure(dump, target, ~0U, reasons);
}
