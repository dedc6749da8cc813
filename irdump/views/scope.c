#include "irdump/views/scope.h"

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "irdump/built/recognize.h"
#include "replay/record/record.h"

// The folder's own name, also for "." or a final slash. The caller frees it.
static char *input_name(const char *input) {
    char *real = dir_exists(input) ? file_resolve(input) : NULL,
         *name = xstrdup(path_basename(real ? real : input));
    free(real);
    return name;
}

// Where an input's dump goes. The second of a diff must not replace the dump of a first of the same name.
static char *dump_dir_for(const struct options *options, int side) {
    if (options->dump_dir)
        return xstrdup(options->dump_dir);
    char *name = input_name(options->inputs[side]), *first = input_name(options->inputs[0]);
    char *dir = xformat("%s%s.irdump", name, side == 1 && str_equal(name, first) ? ".2" : "");
    free(first);
    free(name);
    return dir;
}

// Runs the program, and makes the dump from a bundle of its kernels.
static bool dump_program(struct dump *dump, const struct options *options, const char *dir,
                         struct error *error) {
    char *folder = dir_make_temp("irdump", error),
         *bundle = folder ? path_join(folder, options->inputs[0]) : NULL;
    if (!folder)
        return false;
    process_remove_at_exit(folder);
    int status;
    bool ok = record_code(&(struct record_request){.argv = options->program.items, .output = bundle}, &status,
                          error) == RECORD_SAVED;
    if (status > 0)
        cli_warning("%s exited with status %d", options->inputs[0], status);
    ok = ok && dump_obtain(dump, bundle, dir, &options->request, true, error);
    dir_remove_tree(folder);
    free(bundle);
    free(folder);
    return ok;
}

static bool open_dump(struct scope *scope, int side, struct error *error) {
    const struct options *options = scope->options;
    bool is_summary = options->command == COMMAND_DUMP;
    struct dump *dump = xcalloc(1, sizeof *dump);
    vec_push(&scope->dumps, dump);
    char *dir = dump_dir_for(options, side);
    bool ok = options->program.len
                  ? dump_program(dump, options, dir, error)
                  : dump_obtain(dump, options->inputs[side], dir, &options->request, is_summary, error);
    free(dir);
    if (ok && options->command != COMMAND_LIST && !options->resources && (!is_summary || options->all))
        ok = dump_add_lines(dump, error);
    scope->is_incomplete = ok && dump_failed_step(dump);
    if (scope->is_incomplete && !is_summary)
        report_failed_compile(dump);
    return ok;
}

static bool open_profile(struct scope *scope, enum input_kind kind, struct error *error) {
    const char *path = scope->options->profile_path;
    if (!path && kind == INPUT_PROFILE && scope->options->command != COMMAND_DIFF)
        path = scope->name;
    if (!path)
        return true;
    scope->profile = xcalloc(1, sizeof *scope->profile);
    if (!claim_input(path, error) || !profile_read(scope->profile, path, error))
        return false;
    return scope->profile->reasons.len || !scope->options->profile_path ||
           error_set(error, "%s holds no samples: profile with --section SourceCounters or --set full", path);
}

static bool open_dumps(struct scope *scope, int side, const struct scope *first, struct error *error) {
    const struct options *options = scope->options;
    enum input_kind kind = options->program.len ? INPUT_BUNDLE : input_recognize(scope->name, true);
    scope->is_build =
        kind == INPUT_BUILD || (options->request.database && scope->name == options->request.database);
    if (first && str_equal(first->name, scope->name)) {
        scope->borrows_dumps = true;
        for (size_t i = 0; i < first->dumps.len; i++)
            vec_push(&scope->dumps, first->dumps.items[i]);
        return true;
    }
    if (!scope->is_build)
        return (kind == INPUT_BASELINE && options->command == COMMAND_DIFF) ||
               (open_profile(scope, kind, error) && open_dump(scope, side, error));
    if (!takes_several_archs(options) && options->command != COMMAND_LOOPS)
        return error_set(error, "`irdump %s` looks at one file of a build: name it, and give the build to -p",
                         irdump_commands[options->command].name);
    return build_open(scope, scope->name, error);
}

bool scope_open(struct scope *scope, int side, const struct scope *first, struct error *error) {
    const struct options *options = scope->options;
    scope->name = options->inputs[side];
    if (!takes_several_archs(options) &&
        options->request.archs.len > (options->command == COMMAND_DIFF ? 2U : 1U))
        return error_set(error, "`irdump %s` looks at one architecture of a dump",
                         irdump_commands[options->command].name);
    for (size_t i = 0; i < options->program.len; i++)
        if (file_is_regular(options->program.items[i]) && !claim_input(options->program.items[i], error))
            return false;
    bool ok =
        (dir_exists(scope->name) || claim_input(scope->name, error)) && open_dumps(scope, side, first, error);
    for (size_t i = 0; ok && i < scope->dumps.len; i++) {
        struct dump *dump = scope->dumps.items[i];
        ok = guard_inputs(options, dump, error) && scope_choose(scope, dump, side, error);
    }
    if (ok && scope->is_build && options->request.archs.len && !scope->views.len)
        return error_set(error, "%s has no code for %s", scope->name, options->request.archs.items[0]);
    return ok;
}

void scope_release(struct scope *scope) {
    for (size_t i = 0; !scope->borrows_dumps && i < scope->dumps.len; i++) {
        dump_release(scope->dumps.items[i]);
        free(scope->dumps.items[i]);
    }
    if (scope->profile)
        profile_release(scope->profile);
    free(scope->profile);
    vec_release(&scope->dumps);
    vec_release(&scope->views);
}

int scope_report_no_match(const struct scope *scope) {
    if (!scope->options->filter.kernel) {
        cli_error("there are no kernels in %s", scope->name);
        return EXIT_NEGATIVE;
    }
    struct strlist names = {0};
    for (size_t i = 0; i < scope->dumps.len; i++)
        for (size_t j = 0; j < scope->dumps.items[i]->targets.len; j++) {
            const struct target *target = &scope->dumps.items[i]->targets.items[j];
            for (size_t k = 0; k < target->kernels.len && names.len <= NAMES_SHOWN; k++)
                if (!strlist_contains(&names, target->kernels.items[k].name))
                    strlist_add(&names, target->kernels.items[k].name);
        }
    report_kernel_names(scope->options, &names);
    strlist_release(&names);
    return EXIT_NEGATIVE;
}

void scope_prepare(const struct scope *scope, size_t index, unsigned artifacts, struct progress *progress) {
    size_t step = 4 * (size_t)usable_cores();
    if (scope->views.len < 2 || index % step)
        return;
    printer_flush(scope->printer);
    progress_update(progress, "disassembling %zu of %zu", index + 1, scope->views.len);
    const struct view *views = scope->views.items;
    for (size_t end = index + step < scope->views.len ? index + step : scope->views.len; index < end;) {
        target_list targets = {0};
        struct dump *dump = views[index].dump;
        for (; index < end && views[index].dump == dump; index++)
            vec_push(&targets, views[index].target);
        stages_ensure(dump, targets.items, targets.len, artifacts, NULL);
        vec_release(&targets);
    }
    progress_clear(progress);
}

bool scope_check_profile(const struct scope *scope, struct error *error) {
    const struct profile *profile = scope->options->profile_path ? scope->profile : NULL;
    for (size_t i = 0; profile && i < profile->kernels.len; i++)
        if (profile->kernels.items[i].is_found)
            return true;
    return !profile || error_set(error,
                                 "no kernel of %s has the instructions of one shown: give the code that ran, "
                                 "with its flags and --arch, or the profile itself as the input",
                                 scope->options->profile_path);
}

int scope_finish(const struct scope *scope, json_t *report, int status) {
    struct error error;
    if (!status && !scope_check_profile(scope, &error))
        status = cli_error("%s", error.message);
    for (size_t i = 0; status != CLI_EXIT_ERROR && i < scope->dumps.len; i++)
        if (!guard_inputs(scope->options, scope->dumps.items[i], &error))
            status = cli_error("%s", error.message);
    return write_report(scope->options, report, status);
}
