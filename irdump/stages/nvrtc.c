// A dump from NVRTC, which runs in nvrtc_step.c.
#include "common/toolchain/nvrtc.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/cuda.h"
#include "irdump/stages/direct_build.h"
#include "irdump/stages/drivers.h"
#include "irdump/text/scan.h"

static void add_nvrtc_job(struct direct_build *build, size_t index) {
    struct dump *dump = build->dump;
    struct target *target = &dump->targets.items[index];
    char *source_dir = path_dirname(dump->request.source), *toolkit_headers = cuda_find_include_dir(NULL);
    strlist_add(&target->replay, "/proc/self/exe");
    strlist_add(&target->replay, NVRTC_STEP_COMMAND);
    strlist_add(&target->replay, dump->request.source_word);
    compiler_command_words(&build->command, &target->replay);
    strlist_add_owned(&target->replay, xformat("-arch=%s", target->arch));
    strlist_add_owned(&target->replay, xformat("-I%s", source_dir));
    if (toolkit_headers) {
        strlist_add_owned(&target->replay, xformat("-I%s", toolkit_headers));
        strlist_add_owned(&target->replay, xformat("-I%s/cccl", toolkit_headers));
    }
    // NVRTC cannot assemble a line table that names a path with a quote in it.
    if (!compiler_command_has(&build->command, ROLE_LINE_INFO) && !strchr(dump->request.source, '"'))
        strlist_add(&target->replay, "-lineinfo");
    free(source_dir);
    free(toolkit_headers);

    struct job *job = direct_add_job(build, index, "NVRTC", &target->replay, "--ptxas-options=-v", STAGE_PTX);
    target->missing[STAGE_II] = target->missing[STAGE_DEVICE] = "NVRTC keeps no files from its front end";
    target->missing[STAGE_HOST] = target->missing[ARTIFACT_HOST_II] = "NVRTC compiles no host code";
    if (str_starts_with(target->arch, "sm_")) {
        strlist_add(&job->argv, "--cubin");
        strlist_add_owned(&job->argv, dump_path(dump, direct_add_product(build, index, ARTIFACT_CUBIN)));
        job->log = direct_add_product(build, index, ARTIFACT_PTXAS_LOG);
    } else {
        target->missing[ARTIFACT_CUBIN] = dump_string(dump, "%s is compiled only to PTX", target->arch);
    }
}

// One that knows the newest of the architectures, or else the usual one, which will say that it does not.
static const struct nvrtc_library *choose_library(const struct dump *dump, struct error *error) {
    struct nvrtc_need need = {0};
    for (size_t i = 0; i < dump->targets.len; i++)
        if (number_after(dump->targets.items[i].arch, "_") > need.arch)
            need.arch = number_after(dump->targets.items[i].arch, "_");
    const struct nvrtc_library *library = nvrtc_choose(need, NULL);
    return library ? library : nvrtc_open(error);
}

bool compile_with_nvrtc(struct dump *dump, struct error *error) {
    struct direct_build build;
    direct_begin(&build, dump);
    const struct nvrtc_library *library =
        direct_add_targets(&build, DEFAULT_ARCH, error) ? choose_library(dump, error) : NULL;
    if (!library)
        return direct_finish(&build, false, error);
    dump->toolchain = dump_string(dump, "NVRTC %d.%d", library->major, library->minor);
    strlist_add_owned(&dump->env, xformat("KERF_NVRTC=%s", library->path));
    strlist_add(&dump->env, "CUDA_CACHE_DISABLE=1"); // a cached compile prints nothing
    for (size_t i = 0; i < dump->targets.len; i++)
        add_nvrtc_job(&build, i);
    return direct_finish(&build, true, error);
}
