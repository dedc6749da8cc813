#include "irdump/stages/makers.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "irdump/built/modules.h"
#include "irdump/stages/passes.h"
#include "irdump/stages/printed_ir.h"
#include "irdump/stages/replay.h"
#include "irdump/stages/tools.h"
#include "irdump/stages/trace.h"
#include "irdump/text/scan.h"

const struct target *part_of(const struct dump *dump, const struct target *target) {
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

const struct maker makers[] = {
    {ARTIFACT_CUBIN, FROM_FATBIN, "module.cubin", make_unpacked},
    {STAGE_PTX, FROM_FATBIN, "module.ptx", make_unpacked},
    {STAGE_TEMPLATES, FROM_COMPILER, "templates.tsv", make_templates},
    {STAGE_NVVM, FROM_COMPILER, "nvvm.ll", make_nvvm},
    {STAGE_MIR, FROM_COMPILER, "mir.txt", make_mir},
    {ARTIFACT_PASSES, FROM_COMPILER, "passes.tsv", make_passes},
    {ARTIFACT_UNBOUND_LOG, FROM_PTX, "unbound.log", make_unbound_log},
    {ARTIFACT_LIVE, FROM_CUBIN, "live.tsv", make_live},
    {STAGE_SASS, FROM_CUBIN, "sass.txt", make_sass},
    {0},
};
