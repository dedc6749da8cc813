// Replays the steps that nvcc would run, which times each and names the one that fails.
#include "irdump/stages/nvcc.h"

#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "irdump/stages/drivers.h"
#include "irdump/stages/jobs.h"
#include "irdump/stages/request.h"
#include "irdump/text/scan.h"

// The jobs, and for each the step of the plan that it runs.
struct build {
    struct dump *dump;
    char *root; // the dump's folder, as the steps name it
    enum line_tables line_tables;
    struct nvcc_plan plan;
    job_list jobs;
    VEC(const struct nvcc_step *) steps;
};

bool plan_with_nvcc(const struct request *request, const struct strlist *more, struct nvcc_plan *plan,
                    struct error *error) {
    struct strlist command = {0}, env = {0};
    strlist_add(&command, request->compiler);
    if (request_lacks_language(request))
        strlist_add(&command, "--x=cu");
    strlist_add_all(&command, &request->flags);
    strlist_add(&command, request->source_word);
    strlist_add_all(&command, more);
    compiler_environment_without(ROLES_ALL, &env); // the request holds their flags
    bool ok = nvcc_plan_query(plan, &command, request->directory, env.items, error);
    strlist_release(&command);
    strlist_release(&env);
    return ok;
}

// NVIDIA's tools paste paths into lists, commands and #line without quoting them, so a dump whose path is not
// plain is reached through a link.
static bool choose_root(struct build *build, struct error *error) {
    const char *dir = build->dump->dir;
    if (!strpbrk(dir, ",\"\\$`\n")) {
        build->root = xstrdup(dir);
        return true;
    }
    char *temporary = dir_make_temp("irdump", error);
    if (!temporary)
        return false;
    process_remove_at_exit(temporary);
    build->root = path_join(temporary, "dump");
    free(temporary);
    return symlink(dir, build->root) == 0 || error_set_errno(error, "cannot make the link %s", build->root);
}

static bool query_plan(struct build *build, bool with_host, const char *folder, struct error *error) {
    if (!choose_root(build, error))
        return false;
    struct compiler_command asked = request_command(&build->dump->request);
    char *keep_dir = path_join(build->root, folder);
    struct strlist more = {0};
    bool has_lines = compiler_command_has(&asked, ROLE_LINE_INFO), is_kept = build->dump->kept_dir;
    build->dump->provisional |= is_kept && !has_lines;
    build->line_tables = has_lines || is_kept ? LINE_TABLES_AS_ASKED : LINE_TABLES_ADDED;
    if (build->line_tables)
        strlist_add(&more, "-lineinfo");
    const char *const words[] = {with_host ? "-c" : "-fatbin", "--keep", "--keep-dir", keep_dir, "-o"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strlist_add(&more, words[i]);
    strlist_add_owned(&more, path_join(keep_dir, with_host ? "output.o" : "output.fatbin"));
    bool ok =
        dir_make_all(keep_dir, error) && plan_with_nvcc(&build->dump->request, &more, &build->plan, error);
    strlist_release(&more);
    free(keep_dir);
    compiler_command_release(&asked);
    return ok;
}

// A source with a comma in its name gives --image3=kind=elf,sm=90,file=PATH one too many.
static void quote_images(struct strlist *argv) {
    for (size_t i = 0; i < argv->len; i++) {
        char *word = argv->items[i];
        const char *path = skip_past(word, ",file=");
        if (path && strchr(path, ',')) {
            argv->items[i] = xformat("%.*s\"%s\"", (int)(path - word), word, path);
            free(word);
        }
    }
}

// `path` as a file of the dump, or NULL when it lies elsewhere.
static const char *inside(const struct build *build, const char *path) {
    const char *rest = path ? skip_prefix(path, build->root) : NULL;
    return rest && *rest == '/' ? dump_string(build->dump, "%s", rest + 1) : NULL;
}

static const char *output_of(const struct nvcc_step *step) {
    if (step->kind == NVCC_CUDAFE)
        return nvcc_step_option(step, "--gen_c_file_name");
    if (step->kind == NVCC_FATBINARY)
        return nvcc_step_joined_option(step, "--create=");
    return step->stdout_path ? step->stdout_path : nvcc_step_option(step, "-o");
}

static const char *name_of(const struct nvcc_step *step) {
    if (step->kind == NVCC_PREPROCESS_HOST)
        return "preprocess (host)";
    if (step->kind == NVCC_PREPROCESS_DEVICE)
        return "preprocess (device)";
    return step->kind == NVCC_HOST_COMPILE ? "host compiler" : step->tool;
}

static bool feeds(const struct nvcc_step *earlier, const struct nvcc_step *step) {
    if (step->kind == NVCC_PREPROCESS_HOST || step->kind == NVCC_PREPROCESS_DEVICE)
        return false;
    if (step->kind != NVCC_CUDAFE && step->kind != NVCC_CICC && step->kind != NVCC_PTXAS)
        return true;
    const char *output = output_of(earlier);
    return (output && strlist_contains(&step->argv, output)) ||
           (step->kind != NVCC_PTXAS && strlist_contains(&earlier->argv, "--gen_module_id_file"));
}

static void add_job(struct build *build, const struct nvcc_step *step) {
    struct dump *dump = build->dump;
    const char *arch = step->kind == NVCC_CICC    ? nvcc_step_option(step, "-arch")
                       : step->kind == NVCC_PTXAS ? nvcc_step_joined_option(step, "-arch=")
                                                  : NULL;
    struct job job = {.name = dump_string(dump, "%s", name_of(step)),
                      .arch = arch ? dump_string(dump, "%s", arch) : NULL,
                      .output = inside(build, output_of(step))};
    job.prints_output = step->stdout_path && job.output;
    strlist_add_all(&job.argv, &step->argv);
    if (step->kind == NVCC_CICC && job.output && str_ends_with(job.output, ".ptx"))
        job.line_tables = build->line_tables;
    if (step->kind == NVCC_FATBINARY)
        quote_images(&job.argv);
    if (step->kind == NVCC_PTXAS && job.output) {
        strlist_add(&job.argv, "-v");
        job.log = dump_string(dump, "%s.log", job.output);
    }
    for (size_t i = 0; i < build->steps.len; i++)
        if (feeds(build->steps.items[i], step))
            vec_push(&job.needs, i);
    vec_push(&build->jobs, job);
    vec_push(&build->steps, step);
}

// The job of a kind that feeds job `index`, or with a negative index the first of that kind; -1 if none.
static int find_job(const struct build *build, enum nvcc_step_kind kind, int index) {
    for (size_t i = 0; i < build->steps.len; i++) {
        const char *output = output_of(build->steps.items[i]);
        if (build->steps.items[i]->kind == kind &&
            (index < 0 || (output && strlist_contains(&build->steps.items[index]->argv, output))))
            return (int)i;
    }
    return -1;
}

static const char *made_by(const struct build *build, int index) {
    return index >= 0 && job_passed(build->dump, &build->jobs.items[index]) ? build->jobs.items[index].output
                                                                            : NULL;
}

static const char *existing_file(const struct build *build, const char *path) {
    return path && file_exists(path) ? inside(build, path) : NULL;
}

// cicc's command without the files that it reads and writes, which a replay chooses itself.
static void keep_replay(const struct build *build, const struct nvcc_step *cicc, struct strlist *replay) {
    for (size_t i = 0; i < cicc->argv.len; i++) {
        const char *word = cicc->argv.items[i], *next = i + 1 < cicc->argv.len ? cicc->argv.items[i + 1] : "";
        bool names_file = *word == '-' && str_starts_with(next, build->root) &&
                          (str_ends_with(word, "_file_name") || str_equal(word, "-o"));
        if (names_file)
            i++;
        else if (!str_starts_with(word, build->root) && !str_equal(word, "--gen_module_id_file"))
            strlist_add(replay, word);
    }
}

static void add_target(struct build *build, int cicc, int ptxas) {
    struct dump *dump = build->dump;
    const struct nvcc_step *step = build->steps.items[cicc];
    struct target target = {
        .arch = build->jobs.items[ptxas < 0 ? cicc : ptxas].arch,
        .module_id = existing_file(build, nvcc_step_option(step, "--module_id_file_name")),
    };
    if (!target.arch)
        return;
    target.files[STAGE_II] = made_by(build, find_job(build, NVCC_PREPROCESS_DEVICE, cicc));
    target.files[STAGE_DEVICE] = existing_file(build, nvcc_step_option(step, "--gen_device_file_name"));
    const char *output = build->jobs.items[cicc].output;
    if (output && str_ends_with(output, ".ptx"))
        target.files[STAGE_PTX] = made_by(build, cicc);
    else
        target.missing[STAGE_PTX] = "with -dlto or -optix-ir, code is generated only when linking";
    if (ptxas < 0)
        target.missing[ARTIFACT_CUBIN] = dump_string(dump, "%s is compiled only to PTX", target.arch);
    target.files[ARTIFACT_CUBIN] = made_by(build, ptxas);
    target.files[ARTIFACT_PTXAS_LOG] = target.files[ARTIFACT_CUBIN] ? build->jobs.items[ptxas].log : NULL;
    keep_replay(build, step, &target.replay);
    vec_push(&dump->targets, target);
}

// One target for each cubin, then one for each PTX that becomes no cubin.
static void add_targets(struct build *build) {
    bool *assembled = xcalloc(build->steps.len + 1, sizeof *assembled);
    for (int i = 0; i < (int)build->steps.len; i++) {
        int cicc = find_job(build, NVCC_CICC, i);
        if (build->steps.items[i]->kind == NVCC_PTXAS && build->jobs.items[i].output && cicc >= 0) {
            add_target(build, cicc, i);
            assembled[cicc] = true;
        }
    }
    for (int i = 0; i < (int)build->steps.len; i++)
        if (build->steps.items[i]->kind == NVCC_CICC && !assembled[i])
            add_target(build, i, -1);
    free(assembled);
}

static void add_host_files(const struct build *build) {
    for (size_t i = 0; i < build->dump->targets.len; i++) {
        struct target *target = &build->dump->targets.items[i];
        target->files[ARTIFACT_HOST_II] = made_by(build, find_job(build, NVCC_PREPROCESS_HOST, -1));
        target->files[STAGE_HOST] = made_by(build, find_job(build, NVCC_CUDAFE, -1));
    }
}

static void release_build(struct build *build) {
    jobs_release(&build->jobs);
    vec_release(&build->steps);
    nvcc_plan_release(&build->plan);
    free(build->root);
}

// nvcc passes its version to the preprocessor, which saves asking for it.
static const char *toolchain_of(const struct build *build) {
    int index = find_job(build, NVCC_PREPROCESS_DEVICE, -1);
    const struct nvcc_step *step = index < 0 ? NULL : build->steps.items[index];
    if (!step || !nvcc_step_joined_option(step, "-D__CUDACC_VER_MAJOR__="))
        return "nvcc";
    return dump_string(build->dump, "nvcc %d.%d.%d",
                       scan_number(nvcc_step_joined_option(step, "-D__CUDACC_VER_MAJOR__=")),
                       scan_number(nvcc_step_joined_option(step, "-D__CUDACC_VER_MINOR__=")),
                       scan_number(nvcc_step_joined_option(step, "-D__CUDACC_VER_BUILD__=")));
}

static bool copy_kept_file(struct dump *dump, const char *path, const char *file, struct error *error) {
    struct strbuf bytes = {0};
    bool ok = file_read(path, &bytes, error) && dump_write(dump, file, &bytes, error);
    // Only ptxas's log would say whether wgmma is serialized.
    dump->provisional |= str_ends_with(file, ".ptx") && strstr(strbuf_text(&bytes), "wgmma.");
    strbuf_release(&bytes);
    return ok;
}

// Takes the files that a build left, and leaves to run only the device's steps that it did not take.
static bool take_kept_files(struct build *build, struct error *error) {
    struct dump *dump = build->dump;
    struct strlist kept = {0};
    dump_list_files(dump, dump->kept_dir, &kept);
    bool ok = true;
    for (size_t i = 0; ok && i < kept.len; i++)
        ok = copy_kept_file(dump, kept.items[i], dump_string(dump, "build/%s", path_basename(kept.items[i])),
                            error);
    for (size_t i = 0; ok && i < build->jobs.len; i++) {
        struct job *job = &build->jobs.items[i];
        enum nvcc_step_kind kind = build->steps.items[i]->kind;
        char *path = job->output ? path_join(dump->kept_dir, path_basename(job->output)) : NULL;
        job->is_done = path && strlist_contains(&kept, path);
        free(path);
        if (kind != NVCC_CICC && kind != NVCC_PTXAS) {
            job->output = job->is_done ? job->output : NULL;
            job->is_done = true;
        } else if (!job->is_done && job->output && dump->kept_output &&
                   path_has_extension(dump->kept_output, path_extension(job->output))) {
            ok = job->is_done = copy_kept_file(dump, dump->kept_output, job->output, error);
        }
        job->log = job->is_done ? NULL : job->log;
    }
    strlist_release(&kept);
    return ok;
}

bool compile_with_nvcc(struct dump *dump, struct error *error) {
    struct build build = {.dump = dump};
    bool ok = query_plan(&build, !dump->request.device_only && !dump->defers_host, "build", error);
    for (size_t i = 0; ok && i < build.plan.steps.len; i++) {
        const struct nvcc_step *step = &build.plan.steps.items[i];
        if (step->kind != NVCC_REMOVE && step->kind != NVCC_INTERNAL)
            add_job(&build, step);
    }
    if (ok && find_job(&build, NVCC_CICC, -1) < 0)
        ok = error_set(error, "with these flags nvcc compiles no device code from %s",
                       dump->request.source_word);
    strlist_add_all(&dump->env, &build.plan.env);
    ok = ok && (!dump->kept_dir || take_kept_files(&build, error)) && jobs_run(dump, &build.jobs, error);
    if (ok) {
        dump->toolchain = toolchain_of(&build);
        add_targets(&build);
        add_host_files(&build);
    }
    release_build(&build);
    return ok;
}

bool compile_host_side(struct dump *dump, struct error *error) {
    struct build build = {.dump = dump};
    bool ok = query_plan(&build, true, "build/host", error);
    for (size_t i = 0; ok && i < build.plan.steps.len; i++) {
        const struct nvcc_step *step = &build.plan.steps.items[i];
        if (step->kind == NVCC_PREPROCESS_HOST || step->kind == NVCC_CUDAFE)
            add_job(&build, step);
    }
    size_t step_count = dump->steps.len;
    ok = ok && jobs_run(dump, &build.jobs, error);
    if (ok)
        add_host_files(&build);
    dump->steps.len = step_count; // they are no part of the user's compile
    release_build(&build);
    return ok;
}
