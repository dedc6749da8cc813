#include "irdump/stages/direct_build.h"

#include "common/base/alloc.h"
#include "common/toolchain/cuda.h"
#include "irdump/stages/request.h"
#include "irdump/text/scan.h"

bool direct_begin(struct direct_build *build, struct dump *dump, const char *fallback_arch,
                  struct error *error) {
    *build = (struct direct_build){.dump = dump};
    request_split_archs(&dump->request, &build->archs, &build->flags);
    if (!build->archs.len)
        strlist_add(&build->archs, fallback_arch);
    for (size_t i = 0; i < build->archs.len; i++) {
        const char *arch = build->archs.items[i];
        if (!*arch || arch[word_length(arch)])
            return error_set(error, "'%s' is not an architecture such as sm_90a", arch);
        vec_push(&dump->targets, (struct target){.arch = dump_string(dump, "%s", arch)});
    }
    return true;
}

bool direct_finish(struct direct_build *build, bool ok, struct error *error) {
    struct dump *dump = build->dump;
    ok = ok && jobs_run(dump, &build->jobs, error);
    for (size_t i = 0; ok && i < build->products.len; i++) {
        const struct product *product = &build->products.items[i];
        if (job_passed(dump, &build->jobs.items[product->job]))
            dump->targets.items[product->target].files[product->artifact] = product->file;
    }
    strlist_release(&build->archs);
    strlist_release(&build->flags);
    jobs_release(&build->jobs);
    vec_release(&build->products);
    return ok;
}

const char *direct_add_product(struct direct_build *build, size_t target, enum artifact artifact) {
    struct dump *dump = build->dump;
    const char *file =
        dump_string(dump, "build/%s.%s", dump->targets.items[target].arch, artifact_names[artifact]);
    vec_push(&build->products, (struct product){target, build->jobs.len - 1, artifact, file});
    return file;
}

struct job *direct_add_job(struct direct_build *build, size_t target, const char *name,
                           const struct strlist *command, const char *option, enum artifact artifact) {
    vec_push(&build->jobs, (struct job){.name = name, .arch = build->dump->targets.items[target].arch});
    struct job *job = &vec_last(&build->jobs);
    job->output = direct_add_product(build, target, artifact);
    strlist_add_all(&job->argv, command);
    if (option)
        strlist_add(&job->argv, option);
    strlist_add(&job->argv, "-o");
    strlist_add_owned(&job->argv, dump_path(build->dump, job->output));
    return job;
}

struct job *direct_add_ptxas_job(struct direct_build *build, size_t target, const char *ptxas,
                                 const struct strlist *flags, const char *ptx_file) {
    struct strlist command = {0};
    strlist_add(&command, ptxas);
    strlist_add(&command, "-lineinfo");
    strlist_add_all(&command, flags);
    strlist_add_owned(&command, xformat("-arch=%s", build->dump->targets.items[target].arch));
    strlist_add_owned(&command, dump_path(build->dump, ptx_file));
    struct job *job = direct_add_job(build, target, "ptxas", &command, "-v", ARTIFACT_CUBIN);
    job->log = direct_add_product(build, target, ARTIFACT_PTXAS_LOG);
    strlist_release(&command);
    return job;
}

void direct_name_toolchain(struct dump *dump, const char *name) {
    char *version = cuda_tool_version(dump->request.compiler, NULL);
    dump->toolchain = dump_string(dump, "%s%s%s", name, version ? " " : "", version ? version : "");
    free(version);
}
