#include "irdump/stages/direct_build.h"

#include "common/base/alloc.h"
#include "common/toolchain/cuda.h"
#include "irdump/stages/request.h"
#include "irdump/text/scan.h"

void direct_begin(struct direct_build *build, struct dump *dump) {
    *build = (struct direct_build){.dump = dump, .command = request_command(&dump->request)};
    compiler_command_values(&build->command, ROLE_ARCH, &build->archs);
    compiler_command_drop(&build->command, ROLES_ARCHS);
}

bool direct_add_target(struct direct_build *build, const char *arch, struct error *error) {
    if (!*arch || arch[word_length(arch)])
        return error_set(error, "'%s' is not an architecture such as sm_90a", arch);
    if (!dump_find_target(build->dump, arch, NULL))
        vec_push(&build->dump->targets, (struct target){.arch = dump_string(build->dump, "%s", arch)});
    return true;
}

bool direct_add_targets(struct direct_build *build, const char *fallback_arch, struct error *error) {
    bool ok = build->archs.len || direct_add_target(build, fallback_arch, error);
    for (size_t i = 0; ok && i < build->archs.len; i++)
        ok = direct_add_target(build, build->archs.items[i], error);
    return ok;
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
    compiler_command_release(&build->command);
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

struct job *direct_add_ptxas_job(struct direct_build *build, size_t target, const struct strlist *ptxas,
                                 const char *ptx_file) {
    struct strlist command = {0};
    struct compiler_command given;
    compiler_command_parse(&given, COMPILER_PTXAS, ptxas->items + 1, build->dump->request.directory, NULL);
    compiler_command_drop(&given, ROLE_INPUT | ROLE_OUTPUT | ROLE_ARCH | ROLE_VERBOSE);
    strlist_add(&command, ptxas->items[0]);
    if (!compiler_command_has(&given, ROLE_LINE_INFO))
        strlist_add(&command, "-lineinfo");
    compiler_command_words(&given, &command);
    compiler_command_release(&given);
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
