// Dumps that do not start from nvcc: NVRTC, clang, a PTX file or a cubin.
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/nvrtc.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/jobs.h"
#include "irdump/stages/request.h"
#include "irdump/stages/resources.h"
#include "irdump/text/scan.h"

// The oldest that every supported toolkit accepts.
static const char default_arch[] = "sm_75";

struct product {
    size_t target, job;
    enum artifact artifact;
    const char *file;
};

struct build {
    struct dump *dump;
    struct strlist archs, flags;
    job_list jobs;
    VEC(struct product) products; // what each target gets if a job passes
};

static bool begin_build(struct build *build, struct dump *dump, const char *fallback_arch,
                        struct error *error) {
    *build = (struct build){.dump = dump};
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

static bool finish_build(struct build *build, bool ok, struct error *error) {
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

// A file that the latest job makes.
static const char *add_product(struct build *build, size_t target, enum artifact artifact) {
    struct dump *dump = build->dump;
    const char *file =
        dump_string(dump, "build/%s.%s", dump->targets.items[target].arch, artifact_names[artifact]);
    vec_push(&build->products, (struct product){target, build->jobs.len - 1, artifact, file});
    return file;
}

// Runs `command` with `option` (or NULL) and "-o FILE".
static struct job *add_job(struct build *build, size_t target, const char *name,
                           const struct strlist *command, const char *option, enum artifact artifact) {
    vec_push(&build->jobs, (struct job){.name = name, .arch = build->dump->targets.items[target].arch});
    struct job *job = &vec_last(&build->jobs);
    job->output = add_product(build, target, artifact);
    strlist_add_all(&job->argv, command);
    if (option)
        strlist_add(&job->argv, option);
    strlist_add(&job->argv, "-o");
    strlist_add_owned(&job->argv, dump_path(build->dump, job->output));
    return job;
}

static struct job *add_ptxas_job(struct build *build, size_t target, const char *ptxas,
                                 const struct strlist *flags, const char *ptx_file) {
    struct strlist command = {0};
    strlist_add(&command, ptxas);
    strlist_add(&command, "-lineinfo");
    strlist_add_all(&command, flags);
    strlist_add_owned(&command, xformat("-arch=%s", build->dump->targets.items[target].arch));
    strlist_add_owned(&command, dump_path(build->dump, ptx_file));
    struct job *job = add_job(build, target, "ptxas", &command, "-v", ARTIFACT_CUBIN);
    job->log = add_product(build, target, ARTIFACT_PTXAS_LOG);
    strlist_release(&command);
    return job;
}

static void name_toolchain(struct dump *dump, const char *name) {
    char *version = cuda_tool_version(dump->request.compiler, NULL);
    dump->toolchain = dump_string(dump, "%s%s%s", name, version ? " " : "", version ? version : "");
    free(version);
}

static void mark_missing_before(struct target *target, enum artifact first_held, const char *reason) {
    for (enum artifact stage = 0; stage < first_held; stage++)
        target->missing[stage] = reason;
    target->missing[ARTIFACT_HOST_II] = target->missing[ARTIFACT_PASSES] = reason;
}

static void add_nvrtc_job(struct build *build, size_t index) {
    struct dump *dump = build->dump;
    struct target *target = &dump->targets.items[index];
    char *source_dir = path_dirname(dump->request.source), *toolkit_headers = cuda_find_include_dir(NULL);
    strlist_add(&target->replay, "/proc/self/exe");
    strlist_add(&target->replay, NVRTC_STEP_COMMAND);
    strlist_add(&target->replay, dump->request.source_word);
    strlist_add_all(&target->replay, &build->flags);
    strlist_add_owned(&target->replay, xformat("-arch=%s", target->arch));
    strlist_add_owned(&target->replay, xformat("-I%s", source_dir));
    if (toolkit_headers) {
        strlist_add_owned(&target->replay, xformat("-I%s", toolkit_headers));
        strlist_add_owned(&target->replay, xformat("-I%s/cccl", toolkit_headers));
    }
    if (!strlist_contains(&build->flags, "-G") && !strlist_contains(&build->flags, "-lineinfo"))
        strlist_add(&target->replay, "-lineinfo");
    free(source_dir);
    free(toolkit_headers);

    struct job *job = add_job(build, index, "NVRTC", &target->replay, "--ptxas-options=-v", STAGE_PTX);
    target->missing[STAGE_II] = target->missing[STAGE_DEVICE] = "NVRTC keeps no files from its front end";
    target->missing[STAGE_HOST] = target->missing[ARTIFACT_HOST_II] = "NVRTC compiles no host code";
    if (str_starts_with(target->arch, "sm_")) {
        strlist_add(&job->argv, "--cubin");
        strlist_add_owned(&job->argv, dump_path(dump, add_product(build, index, ARTIFACT_CUBIN)));
        job->log = add_product(build, index, ARTIFACT_PTXAS_LOG);
    } else {
        target->missing[ARTIFACT_CUBIN] = dump_string(dump, "%s is compiled only to PTX", target->arch);
    }
}

bool compile_with_nvrtc(struct dump *dump, struct error *error) {
    const struct nvrtc_library *library = nvrtc_open(error);
    if (!library)
        return false;
    dump->toolchain = dump_string(dump, "NVRTC %d.%d", library->major, library->minor);
    strlist_add_owned(&dump->env, xformat("KERF_NVRTC=%s", library->path));
    strlist_add(&dump->env, "CUDA_CACHE_DISABLE=1"); // a cached compile prints nothing
    struct build build;
    bool ok = begin_build(&build, dump, default_arch, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++)
        add_nvrtc_job(&build, i);
    return finish_build(&build, ok, error);
}

// What clang would pass to ptxas.
static void clang_ptxas_flags(const struct strlist *flags, struct strlist *ptxas_flags) {
    for (size_t i = 0; i < flags->len; i++) {
        if (str_equal(flags->items[i], "-Xcuda-ptxas") && i + 1 < flags->len)
            strlist_add(ptxas_flags, flags->items[++i]);
        else if (str_equal(flags->items[i], "-fgpu-rdc") || str_equal(flags->items[i], "-fcuda-rdc"))
            strlist_add(ptxas_flags, "-c");
        else if (str_starts_with(flags->items[i], "-O") && is_digit(flags->items[i][2]))
            strlist_add(ptxas_flags, flags->items[i]);
    }
}

static void add_clang_jobs(struct build *build, size_t index, const char *ptxas) {
    struct target *target = &build->dump->targets.items[index];
    struct strlist *command = &target->replay, ptxas_flags = {0};
    strlist_add(command, build->dump->request.compiler);
    strlist_add_all(command, &build->flags);
    strlist_add_owned(command, xformat("--cuda-gpu-arch=%s", target->arch));
    const char *const words[] = {"-gline-tables-only", "-Wno-unused-command-line-argument", "-xcuda",
                                 build->dump->request.source_word, "--cuda-host-only"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strlist_add(command, words[i]);
    add_job(build, index, "preprocess (host)", command, "-E", ARTIFACT_HOST_II);
    strlist_remove(command, command->len - 1);
    strlist_add(command, "--cuda-device-only");
    add_job(build, index, "preprocess (device)", command, "-E", STAGE_II);
    strlist_add(command, "-S");
    const char *ptx_file = add_job(build, index, "clang", command, NULL, STAGE_PTX)->output;
    clang_ptxas_flags(&build->flags, &ptxas_flags);
    struct job *assemble = add_ptxas_job(build, index, ptxas, &ptxas_flags, ptx_file);
    vec_push(&assemble->needs, build->jobs.len - 2);
    strlist_release(&ptxas_flags);
    target->missing[STAGE_HOST] = target->missing[STAGE_DEVICE] =
        "clang compiles CUDA directly, without writing host or device C++";
}

static char *ptxas_for_clang(const struct strlist *flags, struct error *error) {
    for (size_t i = 0; i < flags->len; i++) {
        const char *root = skip_prefix(flags->items[i], "--cuda-path=");
        char *path = root ? path_join(root, "bin/ptxas") : NULL;
        if (path && access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return cuda_find_tool("ptxas", error);
}

bool compile_with_clang(struct dump *dump, struct error *error) {
    name_toolchain(dump, "clang");
    struct build build;
    char *ptxas =
        begin_build(&build, dump, default_arch, error) ? ptxas_for_clang(&build.flags, error) : NULL;
    for (size_t i = 0; ptxas && i < dump->targets.len; i++)
        add_clang_jobs(&build, i, ptxas);
    bool ok = finish_build(&build, ptxas != NULL, error);
    free(ptxas);
    return ok;
}

static bool copy_input(struct dump *dump, const char *file, struct strbuf *contents, struct error *error) {
    return file_read(dump->request.source, contents, error) && dump_write(dump, file, contents, error);
}

bool compile_from_ptx(struct dump *dump, struct error *error) {
    static const char file[] = "build/input.ptx";
    struct strbuf ptx = {0};
    bool ok = copy_input(dump, file, &ptx, error);
    const char *arch = skip_past(strbuf_text(&ptx), ".target");
    arch = arch && str_starts_with(scan_blanks(arch), "sm_") ? scan_blanks(arch) : default_arch;
    arch = dump_string(dump, "%.*s", (int)word_length(arch), arch);
    strbuf_release(&ptx);
    if (!ok)
        return false;
    name_toolchain(dump, "ptxas");
    struct build build;
    ok = begin_build(&build, dump, arch, error);
    for (size_t i = 0; ok && i < dump->targets.len; i++) {
        mark_missing_before(&dump->targets.items[i], STAGE_PTX, "the dump starts from PTX");
        dump->targets.items[i].files[STAGE_PTX] = file;
        add_ptxas_job(&build, i, dump->request.compiler, &build.flags, file);
    }
    return finish_build(&build, ok, error);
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
