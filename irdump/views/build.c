// A whole build. Each file's dump lies beside its object, where the launcher leaves it too.
#include "common/base/alloc.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/toolchain/compile_commands.h"
#include "irdump/text/scan.h"
#include "irdump/views/scope.h"

struct unit {
    const struct options *options;
    const struct compile_command *entry;
    char *source, *dir; // as the command, in its own folder, would name them
};

typedef VEC(struct unit) unit_list;

static void add_if_cuda(unit_list *units, const struct options *options,
                        const struct compile_command *entry) {
    struct compiler_command command;
    // A command that cannot be read is tried, so that its trouble is reported.
    const char *source = compiler_command_read(&command, &entry->arguments, entry->directory, NULL)
                             ? command_source(&command)
                             : NULL;
    source = source ? source : entry->file;
    if (command_is_cuda(&command, source))
        vec_push(units, (struct unit){options, entry, xstrdup(source), command_dump_dir(&command, source)});
    compiler_command_release(&command);
}

// Findings need line tables, which are worth a second compile only where there may be any.
static bool may_have_findings(const struct dump *dump) {
    bool may = false;
    for (const struct target *target = dump->targets.items; target < dump->targets.items + dump->targets.len;
         target++) {
        struct strbuf ptx = {0};
        may |= !target->files[STAGE_PTX] || !dump_read(dump, target->files[STAGE_PTX], &ptx, NULL) ||
               strstr(ptx.data, "wgmma.") || strstr(ptx.data, "cvt.f64") || strstr(ptx.data, "vprintf");
        for (size_t i = 0; i < target->kernels.len; i++)
            may |= target->kernels.items[i].stack_bytes != 0;
        strbuf_release(&ptx);
    }
    return may;
}

// Runs in a child, in the command's folder.
static int make_dump(void *context) {
    const struct unit *unit = context;
    enum command command = unit->options->command;
    struct request_options options = {.defers_host = true, .is_quiet = true};
    strlist_add_all(&options.words, &unit->entry->arguments);
    strlist_add_all(&options.words, &unit->options->request.words);
    struct dump dump;
    struct error error;
    bool ok = dump_obtain(&dump, unit->source, unit->dir, &options, false, &error);
    if (ok && dump.provisional &&
        (command == COMMAND_LOOPS || (command == COMMAND_STATS && may_have_findings(&dump))))
        ok = dump_add_lines(&dump, &error);
    if (!ok)
        fputs(error.message, stdout);
    dump_release(&dump);
    strlist_release(&options.words);
    return fflush(stdout) != 0 || !ok;
}

static bool make_dumps(struct scope *scope, const unit_list *units, struct error *error) {
    struct process **children = xcalloc(units->len, sizeof *children);
    struct progress progress;
    progress_init(&progress, stderr);
    bool ok = true;
    for (size_t started = 0, done = 0; ok && done < units->len; done++) {
        for (; ok && started < units->len && started - done < (size_t)usable_cores(); started++) {
            struct unit *unit = &units->items[started];
            struct process_spec spec = {
                .function = make_dump, .context = unit, .dir = unit->entry->directory};
            ok = (children[started] = process_start(&spec, error));
        }
        progress_update(&progress, "compiling %zu of %zu files", done + 1, units->len);
        int ended = ok ? process_wait_any(children, units->len, -1) : -1;
        if (ended < 0)
            break;
        const struct process_result *result = process_result(children[ended]);
        if (!process_succeeded(result)) {
            progress_clear(&progress);
            cli_error("no dump of %s: %s", units->items[ended].entry->file, strbuf_text(&result->out));
            scope->is_incomplete = true;
            *units->items[ended].dir = '\0';
        }
        process_free(children[ended]);
        children[ended] = NULL;
    }
    progress_clear(&progress);
    for (size_t i = 0; i < units->len; i++)
        process_free(children[i]);
    free(children);
    return ok;
}

static bool load_dump(struct scope *scope, const struct unit *unit, struct error *error) {
    char *dir = path_join(unit->entry->directory, unit->dir);
    struct dump *dump = xcalloc(1, sizeof *dump);
    vec_push(&scope->dumps, dump);
    bool ok = dump_load(dump, dir, error);
    dump_stop_using(dump); // a build may have more files than a process may have open
    if (ok && dump_failed_step(dump)) {
        report_failed_compile(dump);
        scope->is_incomplete = true;
    }
    free(dir);
    return ok;
}

bool build_open(struct scope *scope, const char *database, struct error *error) {
    compile_command_list entries = {0};
    unit_list units = {0};
    bool ok = compile_commands_read(database, &entries, error);
    for (size_t i = 0; ok && i < entries.len; i++)
        add_if_cuda(&units, scope->options, &entries.items[i]);
    ok = ok && (units.len ? make_dumps(scope, &units, error)
                          : error_set(error, "%s compiles no CUDA file", database));
    for (size_t i = 0; i < units.len; i++) {
        ok = ok && (!*units.items[i].dir || load_dump(scope, &units.items[i], error));
        free(units.items[i].source);
        free(units.items[i].dir);
    }
    vec_release(&units);
    compile_commands_release(&entries);
    return ok && (scope->dumps.len || error_set(error, "no file of %s could be compiled", database));
}
