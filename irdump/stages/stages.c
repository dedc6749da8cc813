// The stages that cost another run of a tool. Each is a function from a target to a text.
#include "irdump/stages/stages.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "irdump/built/modules.h"
#include "irdump/dump/ledger.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/passes.h"
#include "irdump/stages/printed_ir.h"
#include "irdump/stages/replay.h"
#include "irdump/stages/stamps.h"
#include "irdump/stages/tools.h"
#include "irdump/stages/trace.h"
#include "irdump/stages/waiting.h"
#include "irdump/text/scan.h"

// UNSUPPORTED is remembered in the manifest; trouble that the user may put right is not.
enum outcome { MADE, UNSUPPORTED, TROUBLE };

// Of a module, which may be huge, only the kernels that are chosen or that ran are disassembled.
static const struct target *part_of(const struct dump *dump, const struct target *target) {
    if (dump->request.driver == DRIVER_BUNDLE || dump->request.driver == DRIVER_PROFILE)
        return target;
    for (size_t i = 0; target->module.name && i < target->kernels.len; i++)
        if (target->kernels.items[i].skipped)
            return target;
    return NULL;
}

static enum outcome make_sass(const struct dump *dump, const struct target *target, struct strbuf *out,
                              struct error *error) {
    char *cubin = dump_path(dump, target->files[ARTIFACT_CUBIN]);
    bool ok = disassemble(dump, cubin, part_of(dump, target), out, error);
    free(cubin);
    return ok ? MADE : TROUBLE;
}

static enum outcome make_live(const struct dump *dump, const struct target *target, struct strbuf *out,
                              struct error *error) {
    char *cubin = dump_path(dump, target->files[ARTIFACT_CUBIN]);
    bool ok = find_live_ranges(dump, cubin, part_of(dump, target), out, error);
    free(cubin);
    return ok ? MADE : TROUBLE;
}

static enum outcome make_unbound_log(const struct dump *dump, const struct target *target, struct strbuf *out,
                                     struct error *error) {
    return assemble_unbound(dump, target, out, error) ? MADE : TROUBLE;
}

static enum outcome make_unpacked(const struct dump *dump, const struct target *target, struct strbuf *out,
                                  struct error *error) {
    return module_unpack(dump, target, out, error) ? MADE : TROUBLE;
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

// What an artifact is made from.
enum ground { FROM_FATBIN, FROM_COMPILER, FROM_CUBIN, FROM_PTX };

// The slowest first.
static const struct maker {
    enum artifact artifact;
    enum ground ground;
    const char *file;
    enum outcome (*make)(const struct dump *dump, const struct target *target, struct strbuf *out,
                         struct error *error);
} makers[] = {
    {ARTIFACT_CUBIN, FROM_FATBIN, "module.cubin", make_unpacked},
    {STAGE_PTX, FROM_FATBIN, "module.ptx", make_unpacked},
    {STAGE_TEMPLATES, FROM_COMPILER, "templates.tsv", make_templates},
    {STAGE_NVVM, FROM_COMPILER, "nvvm.ll", make_nvvm},
    {STAGE_MIR, FROM_COMPILER, "mir.txt", make_mir},
    {ARTIFACT_PASSES, FROM_COMPILER, "passes.tsv", make_passes},
    {ARTIFACT_UNBOUND_LOG, FROM_PTX, "unbound.log", make_unbound_log},
    {ARTIFACT_LIVE, FROM_CUBIN, "live.tsv", make_live},
    {STAGE_SASS, FROM_CUBIN, "sass.txt", make_sass},
};

struct task {
    struct target *target;
    const struct maker *maker;
    const char *file;
    enum outcome outcome;
    struct error error;
};

struct round {
    struct dump *dump;
    VEC(struct task) tasks;
};

static bool explain_absence(const struct dump *dump, const struct target *target, enum artifact artifact,
                            struct error *error) {
    const struct step *failed = dump_failed_step(dump);
    if (target->missing[artifact])
        return error_set(error, "%s", target->missing[artifact]);
    if (!dump_knows(dump, artifact) && artifact >= STAGE_TTIR && artifact <= STAGE_LLIR)
        return error_set(error, "only Triton's cache has that stage");
    if (dump_has_modules(dump))
        return error_set(error, "%s came built, without it", target->module.name);
    return failed ? error_set(error, "the compile failed earlier, in %s", failed->name)
                  : error_set(error, "the compiler did not write it");
}

static bool has_ground(const struct dump *dump, struct task *task) {
    const struct target *target = task->target;
    if (task->maker->ground == FROM_FATBIN)
        return true;
    if (task->maker->ground == FROM_COMPILER)
        return replay_is_possible(dump, target, &task->error);
    enum artifact ground = task->maker->ground == FROM_CUBIN ? ARTIFACT_CUBIN : STAGE_PTX;
    return target->files[ground] ? dump_check(dump, target->files[ground], &task->error)
                                 : explain_absence(dump, target, ground, &task->error);
}

static void run_task(void *context, size_t index) {
    const struct round *round = context;
    struct task *task = &round->tasks.items[index];
    struct strbuf text = {0};
    if (has_ground(round->dump, task))
        task->outcome = task->maker->make(round->dump, task->target, &text, &task->error);
    if (task->outcome == MADE && !dump_write(round->dump, task->file, &text, &task->error))
        task->outcome = TROUBLE;
    strbuf_release(&text);
}

static const char *file_for(struct dump *dump, const struct target *target, const struct maker *maker) {
    if (!target->module.name)
        return dump_string(dump, "stages/%s/%s", target->arch, maker->file);
    const char *whole = dump_string(dump, "stages/%td/%s", target - dump->targets.items, maker->file);
    if (maker->ground != FROM_CUBIN || !part_of(dump, target) ||
        ledger_judge_file(dump->dir, whole) == FILE_INTACT)
        return whole;
    XXH64_hash_t chosen = 0;
    for (size_t i = 0; i < target->kernels.len; i++)
        chosen = XXH3_64bits_withSeed(&target->kernels.items[i].skipped, sizeof(bool), chosen);
    return dump_string(dump, "stages/%td/%016llx-%s", target - dump->targets.items,
                       (unsigned long long)chosen, maker->file);
}

static bool is_of_use(const struct dump *dump, const struct target *target, const struct maker *maker) {
    if (maker->ground == FROM_FATBIN)
        return target->module.fatbin && target_has_cubin(target) == (maker->artifact == ARTIFACT_CUBIN);
    bool spills = false;
    for (size_t i = 0; maker->artifact == ARTIFACT_UNBOUND_LOG && i < target->kernels.len; i++)
        spills |= kernel_spills(&target->kernels.items[i]);
    return dump_knows(dump, maker->artifact) && (maker->artifact != ARTIFACT_UNBOUND_LOG || spills);
}

static void add_task(struct round *round, struct target *target, const struct maker *maker) {
    struct dump *dump = round->dump;
    const char **held = &target->files[maker->artifact];
    if (*held && !target->module.name && !dump_check(dump, *held, NULL)) {
        cli_warning("%s/%s is cut short or gone, so it must be made again", dump->name, *held);
        *held = NULL;
    }
    if (*held || target->missing[maker->artifact])
        return;
    const char *file = file_for(dump, target, maker);
    if (target->module.name && ledger_judge_file(dump->dir, file) == FILE_INTACT)
        *held = file;
    else
        vec_push(&round->tasks,
                 (struct task){.target = target, .maker = maker, .file = file, .outcome = TROUBLE});
}

// Returns whether it tried to make anything. Modules are unpacked in a round before the rest.
static bool run_round(struct dump *dump, struct target *const *targets, size_t count, unsigned wanted,
                      bool unpacks, struct error *reasons) {
    struct round round = {.dump = dump};
    for (size_t i = 0; i < count; i++)
        for (const struct maker *maker = makers; maker < makers + COUNT_OF(makers); maker++)
            if ((wanted >> maker->artifact & 1) && (maker->ground == FROM_FATBIN) == unpacks &&
                is_of_use(dump, targets[i], maker))
                add_task(&round, targets[i], maker);
    struct strbuf doing = {0};
    for (size_t i = 0; i < round.tasks.len; i++)
        if (round.tasks.items[i].target == round.tasks.items[0].target)
            strbuf_addf(&doing, "%s%s", i ? ", " : "making ",
                        artifact_names[round.tasks.items[i].maker->artifact]);
    parallel_for_showing(round.tasks.len, run_task, &round, doing.data);
    strbuf_release(&doing);
    bool tried = round.tasks.len;
    for (size_t i = 0; i < round.tasks.len; i++) {
        const struct task *task = &round.tasks.items[i];
        enum artifact artifact = task->maker->artifact;
        if (task->outcome == MADE)
            task->target->files[artifact] = task->file;
        else if (task->outcome == UNSUPPORTED)
            task->target->missing[artifact] = dump_string(dump, "%s", task->error.message);
        if (reasons && task->target == *targets)
            reasons[artifact] = task->error;
    }
    vec_release(&round.tasks);
    return tried;
}

static bool lacks(const struct target *target, enum artifact artifact, unsigned wanted) {
    return (wanted >> artifact & 1) && !target->files[artifact] && !target->missing[artifact];
}

static void add_host_side(struct dump *dump, struct target *target, struct error *reasons) {
    struct error error;
    if (replay_is_possible(dump, target, &error) && stamps_hold(dump, &error) &&
        compile_host_side(dump, &error))
        error_set(&error, "the host side does not compile; see %s/build/messages.txt", dump->name);
    if (reasons)
        reasons[STAGE_HOST] = reasons[ARTIFACT_HOST_II] = error;
}

void stages_ensure(struct dump *dump, struct target *const *targets, size_t count, unsigned artifacts,
                   struct error *reasons) {
    struct target *first = *targets;
    for (enum artifact artifact = 0; reasons && artifact < ARTIFACT_COUNT; artifact++)
        explain_absence(dump, first, artifact, &reasons[artifact]);
    bool needs_cubin = artifacts & (1U << STAGE_SASS | 1U << ARTIFACT_LIVE);
    run_round(dump, targets, count, artifacts | (unsigned)needs_cubin << ARTIFACT_CUBIN, true, reasons);
    bool tried = run_round(dump, targets, count, artifacts, false, reasons);
    if (reasons && target_has_cubin(first) && !first->files[ARTIFACT_CUBIN])
        reasons[STAGE_SASS] = reasons[ARTIFACT_LIVE] = reasons[ARTIFACT_CUBIN];
    bool adds_host = dump->request.driver == DRIVER_NVCC &&
                     (dump->request.device_only || !dump_failed_step(dump)) &&
                     (lacks(first, STAGE_HOST, artifacts) || lacks(first, ARTIFACT_HOST_II, artifacts));
    if (adds_host)
        add_host_side(dump, first, reasons);
    if ((tried || adds_host) && !dump_has_modules(dump))
        dump_save(dump, NULL); // if this fails, the stage is only made again next time
    for (enum artifact artifact = 0; reasons && artifact < ARTIFACT_COUNT; artifact++)
        if (first->files[artifact])
            *reasons[artifact].message = '\0';
}

bool stage_ensure(struct dump *dump, struct target *target, enum artifact artifact, struct error *error) {
    struct error reasons[ARTIFACT_COUNT];
    stages_ensure(dump, &target, 1, 1U << artifact, reasons);
    return target->files[artifact] || error_set(error, "no %s in %s: %s", artifact_names[artifact],
                                                dump->name, reasons[artifact].message);
}

bool stage_load(struct listing *listing, struct dump *dump, struct target *target, enum artifact stage,
                const char *after, struct error *error) {
    *listing = (struct listing){0};
    struct strbuf text = {0};
    bool ok = stage_ensure(dump, target, stage, error) && dump_read(dump, target->files[stage], &text, error);
    if (ok)
        listing_parse(listing, dump, target, stage, &text, after);
    if (ok && dump_has_modules(dump))
        module_gather_sources(dump, target);
    strbuf_release(&text);
    return ok;
}
