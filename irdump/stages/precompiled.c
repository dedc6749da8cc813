// A dump that starts from a PTX file or a cubin.
#include "common/base/file.h"
#include "irdump/stages/direct_build.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/resources.h"
#include "irdump/text/scan.h"

static void mark_missing_before(struct target *target, enum artifact first_held, const char *reason) {
    for (enum artifact stage = 0; stage < first_held; stage++)
        target->missing[stage] = reason;
    target->missing[ARTIFACT_HOST_II] = target->missing[ARTIFACT_PASSES] = reason;
}

static bool copy_input(struct dump *dump, const char *file, struct strbuf *contents, struct error *error) {
    return file_read(dump->request.source, contents, error) && dump_write(dump, file, contents, error);
}

bool compile_from_ptx(struct dump *dump, struct error *error) {
    static const char file[] = "build/input.ptx";
    struct strbuf ptx = {0};
    bool ok = copy_input(dump, file, &ptx, error);
    const char *arch = skip_past(strbuf_text(&ptx), ".target");
    arch = arch && str_starts_with(scan_blanks(arch), "sm_") ? scan_blanks(arch) : DEFAULT_ARCH;
    arch = dump_string(dump, "%.*s", (int)word_length(arch), arch);
    strbuf_release(&ptx);
    if (!ok)
        return false;
    direct_name_toolchain(dump, "ptxas");
    struct direct_build build;
    ok = direct_begin(&build, dump, arch, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++) {
        mark_missing_before(&dump->targets.items[i], STAGE_PTX, "the dump starts from PTX");
        dump->targets.items[i].files[STAGE_PTX] = file;
        direct_add_ptxas_job(&build, i, dump->request.compiler, &build.flags, file);
    }
    return direct_finish(&build, ok, error);
}

bool compile_from_cubin(struct dump *dump, struct error *error) {
    struct target target = {.files[ARTIFACT_CUBIN] = "build/input.cubin"};
    struct strbuf cubin = {0};
    bool ok = copy_input(dump, target.files[ARTIFACT_CUBIN], &cubin, error);
    if (ok && !cubin_read(dump, &target, &cubin))
        ok = error_set(error, "%s is not a cubin, or is damaged", dump->request.source_word);
    mark_missing_before(&target, STAGE_SASS, "the dump starts from a cubin");
    dump->toolchain = "cubin";
    if (ok)
        vec_push(&dump->targets, target);
    else
        vec_release(&target.kernels);
    strbuf_release(&cubin);
    return ok;
}
