// A dump that starts from a PTX file or a cubin.
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/syntax/ptx_outline.h"
#include "irdump/stages/direct_build.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/nvcc.h"
#include "irdump/stages/request.h"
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

static const char ptx_copy[] = "build/input.ptx";

static bool add_ptxas_jobs(struct direct_build *build, const char *usual_arch, struct error *error) {
    struct strlist ptxas = {0};
    strlist_add(&ptxas, build->command.program);
    compiler_command_words(&build->command, &ptxas);
    bool ok = direct_add_targets(build, usual_arch, error);
    for (size_t i = 0; ok && i < build->dump->targets.len; i++)
        direct_add_ptxas_job(build, i, &ptxas, ptx_copy);
    strlist_release(&ptxas);
    return ok;
}

// nvcc chooses the ptxas and its flags.
static bool add_jobs_of_nvcc(struct direct_build *build, const char *usual_arch, struct error *error) {
    struct dump *dump = build->dump;
    struct compiler_command asked = request_command(&dump->request);
    struct strlist more = {0};
    struct nvcc_plan plan;
    if (!compiler_command_has(&asked, ROLES_ARCHS))
        strlist_add_owned(&more, xformat("-arch=%s", usual_arch));
    strlist_add(&more, "-fatbin");
    bool ok = plan_with_nvcc(&dump->request, &more, &plan, error);
    strlist_add_all(&dump->env, &plan.env);
    for (size_t i = 0; ok && i < plan.steps.len; i++) {
        const struct nvcc_step *step = &plan.steps.items[i];
        const char *arch = step->kind == NVCC_PTXAS ? nvcc_step_joined_option(step, "-arch=") : NULL;
        if (arch && str_starts_with(arch, "sm_") && !dump_find_target(dump, arch, NULL) &&
            (ok = direct_add_target(build, arch, error)))
            direct_add_ptxas_job(build, dump->targets.len - 1, &step->argv, ptx_copy);
    }
    nvcc_plan_release(&plan);
    strlist_release(&more);
    compiler_command_release(&asked);
    return ok && (dump->targets.len || error_set(error, "with these flags nvcc makes no cubin from %s",
                                                 dump->request.source_word));
}

bool compile_from_ptx(struct dump *dump, struct error *error) {
    struct strbuf ptx = {0};
    bool ok = copy_input(dump, ptx_copy, &ptx, error);
    struct ptx_text named = ptx_target((struct ptx_text){strbuf_text(&ptx), ptx.len});
    const char *arch = named.len ? dump_string(dump, "%.*s", (int)named.len, named.at) : DEFAULT_ARCH;
    strbuf_release(&ptx);
    if (!ok)
        return false;
    direct_name_toolchain(dump, "ptxas");
    struct direct_build build;
    direct_begin(&build, dump);
    ok = (build.command.compiler == COMPILER_NVCC ? add_jobs_of_nvcc : add_ptxas_jobs)(&build, arch, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++) {
        mark_missing_before(&dump->targets.items[i], STAGE_PTX, "the dump starts from PTX");
        dump->targets.items[i].files[STAGE_PTX] = ptx_copy;
    }
    return direct_finish(&build, ok, error);
}

bool compile_from_cubin(struct dump *dump, struct error *error) {
    struct target target = {.files[ARTIFACT_CUBIN] = "build/input.cubin"};
    struct strbuf cubin = {0};
    bool ok = copy_input(dump, target.files[ARTIFACT_CUBIN], &cubin, error);
    if (ok && !cubin_read(dump, &target, cubin.data, cubin.len))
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
