#include "irdump/stages/replay.h"

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "irdump/stages/line_tables.h"
#include "irdump/stages/stamps.h"

bool replay_is_possible(const struct dump *dump, const struct target *target, struct error *error) {
    if (!dump->made_here)
        return error_set(error,
                         "the dump is a copy, and irdump runs no commands from a copy; make it with --all");
    if (!target->replay.len || (dump->request.driver == DRIVER_NVCC && !target->files[STAGE_II]))
        return error_set(error, "the compile did not get past the preprocessor");
    // cicc reads the dump's preprocessed file; the others read the sources.
    return dump->request.driver == DRIVER_NVCC ? dump_check(dump, target->files[STAGE_II], error)
                                               : stamps_hold(dump, error);
}

static void add_llvm_options(struct strlist *argv, enum driver driver, const char *part,
                             const char *const *options) {
    for (; options && *options; options++) {
        if (driver == DRIVER_NVRTC) {
            strlist_add_owned(argv, xformat("-Xnvvm=-X%s", part));
            strlist_add_owned(argv, xformat("-Xnvvm=%s", *options));
        } else {
            strlist_add_owned(argv, driver == DRIVER_CLANG ? xstrdup("-mllvm") : xformat("--X%s", part));
            strlist_add(argv, *options);
        }
    }
}

static void add_cicc_files(struct strlist *argv, const struct dump *dump, const struct target *target,
                           const char *dir) {
    static const char *const outputs[] = {"--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        strlist_add(argv, outputs[i]);
        strlist_add_owned(argv, xformat("%s/unused%zu.c", dir, i));
    }
    if (!target->module_id)
        strlist_add(argv, "--gen_module_id_file");
    strlist_add(argv, "--module_id_file_name");
    strlist_add_owned(argv,
                      target->module_id ? dump_path(dump, target->module_id) : path_join(dir, "module_id"));
    strlist_add_owned(argv, dump_path(dump, target->files[STAGE_II]));
}

static void add_trace_options(struct strlist *argv, enum driver driver, const char *path) {
    if (driver == DRIVER_CLANG) { // the driver would keep these from the device side
        strlist_add(argv, "-Xclang");
        strlist_add_owned(argv, xformat("-ftime-trace=%s", path));
        strlist_add(argv, "-Xclang");
        strlist_add(argv, "-ftime-trace-granularity=0");
    } else if (driver == DRIVER_NVRTC) { // it adds the extension itself
        strlist_add_owned(argv,
                          xformat("--fdevice-time-trace=%.*s", (int)(path_extension(path) - path), path));
    } else {
        strlist_add(argv, "--device-time-trace");
        strlist_add(argv, path);
    }
}

bool replay_run(const struct dump *dump, const struct target *target, const struct replay *replay,
                struct replay_result *result, struct error *error) {
    *result = (struct replay_result){.dir = dir_make_temp("irdump", error)};
    if (!result->dir)
        return false;
    process_remove_at_exit(result->dir);
    result->ptx_path = path_join(result->dir, "kernel.ptx");
    result->trace_path = path_join(result->dir, "trace.json");
    enum driver driver = dump->request.driver;
    struct strlist argv = {0}, env = {0};
    strlist_add_all(&argv, &target->replay);
    add_llvm_options(&argv, driver, "opt", replay->optimizer_options);
    add_llvm_options(&argv, driver, "llc", replay->codegen_options);
    if (replay->time_trace)
        add_trace_options(&argv, driver, result->trace_path);
    if (driver == DRIVER_NVCC)
        add_cicc_files(&argv, dump, target, result->dir);
    strlist_add(&argv, "-o");
    strlist_add(&argv, result->ptx_path);
    strlist_add_all(&env, &dump->env);
    strlist_add_owned(&env, xformat("TMPDIR=%s", result->dir));

    const char *dir = dir_exists(dump->request.directory) ? dump->request.directory : result->dir;
    // LLVM prints a few bytes at a time, and through a pipe each write would wake us.
    char *log = path_join(result->dir, "log");
    struct process_spec spec = {
        .output_file = log, .argv = argv.items, .dir = dir, .env = env.items, .merge_output = true};
    struct process_result run;
    bool ok = process_run(&spec, &run, error);
    result->passed = ok && process_succeeded(&run) && file_exists(result->ptx_path);
    bool by_clang = strlist_contains(&target->replay, CLANG_LINE_TABLES);
    ok = ok && (!result->passed ||
                line_tables_mend(result->ptx_path, by_clang ? LINE_TABLES_ADDED_BY_CLANG : LINE_TABLES_ADDED,
                                 error));
    ok = ok && file_read(log, &result->log, error);
    free(log);
    process_result_release(&run);
    strlist_release(&argv);
    strlist_release(&env);
    return ok;
}

void replay_result_release(struct replay_result *result) {
    if (result->dir)
        dir_remove_tree(result->dir);
    free(result->dir);
    free(result->ptx_path);
    free(result->trace_path);
    strbuf_release(&result->log);
}
