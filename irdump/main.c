#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/version.h"
#include "irdump/stages/drivers.h"
#include "irdump/views/view.h"

// Where a file's dump goes. The second file of a diff must not replace the dump of a first of the same name.
static char *dump_dir_for(const struct options *options, int side) {
    if (options->dump_dir)
        return xstrdup(options->dump_dir);
    const char *name = path_basename(options->inputs[side]), *first = options->inputs[0];
    bool collides =
        side == 1 && str_equal(name, path_basename(first)) && !str_equal(options->inputs[1], first);
    return xformat("%s%s.irdump", name, collides ? ".2" : "");
}

static bool choose_target(struct view *view, int side, struct error *error) {
    const struct options *options = view->options;
    const struct strlist *archs = &options->request.archs;
    bool takes_several = options->command == COMMAND_DUMP || options->command == COMMAND_STATS;
    if (!takes_several && archs->len > (options->command == COMMAND_DIFF ? 2U : 1U))
        return error_set(error, "`irdump %s` looks at one architecture of a dump",
                         command_names[options->command]);
    for (size_t i = 0; takes_several && i < archs->len; i++)
        if (!dump_find_target(view->dump, archs->items[i], error))
            return false;
    view->target = dump_find_target(view->dump, archs->len ? archs->items[side % archs->len] : NULL, error);
    const struct dump *dump = view->dump;
    if (!takes_several && !archs->len && dump->targets.len > 1 &&
        dump->targets.items[1].files[ARTIFACT_CUBIN])
        fprintf(stderr, "irdump: this is %s; --arch picks another of the dump's architectures\n",
                dump->targets.items[0].arch);
    return view->target;
}

static bool claim_files(const struct options *options, struct error *error) {
    bool ok = claim_output(options->json_path, "--json", error) &&
              claim_output(options->page_path, "the page", error);
    for (size_t i = 0; ok && i < COUNT_OF(options->inputs); i++)
        ok = !options->inputs[i] || dir_exists(options->inputs[i]) || claim_input(options->inputs[i], error);
    return ok;
}

static bool open_view(struct view *view, int side, struct error *error) {
    const struct options *options = view->options;
    bool is_summary = options->command == COMMAND_DUMP;
    char *dir = dump_dir_for(options, side);
    bool ok = dump_obtain(view->dump, options->inputs[side], dir, &options->request, is_summary, error);
    free(dir);
    if (ok && !is_summary && dump_failed_step(view->dump))
        report_failed_compile(view->dump);
    for (size_t i = 0; ok && i < view->dump->targets.len; i++)
        printer_learn_kernels(view->printer, &view->dump->targets.items[i]);
    return ok && view_guard_inputs(view, error) && choose_target(view, side, error);
}

static int run(const struct options *options) {
    static int (*const views[])(const struct view *view) = {
        [COMMAND_DUMP] = view_summary, [COMMAND_SHOW] = view_show, [COMMAND_PASSES] = view_passes,
        [COMMAND_STATS] = view_stats,  [COMMAND_HTML] = view_html,
    };
    bool is_diff = options->command == COMMAND_DIFF;
    struct printer printer = {
        .color_choice = options->color,
        .mangled = options->mangled,
        .pages = !options->no_pager &&
                 (is_diff || options->command == COMMAND_SHOW || options->command == COMMAND_PASSES),
        .silent = output_is_stdout(options->json_path) || output_is_stdout(options->page_path),
    };
    printer_init(&printer);
    struct dump dumps[2] = {0};
    struct view a = {options, &printer, &dumps[0], NULL}, b = {options, &printer, &dumps[1], NULL};
    struct error error;
    bool ok = claim_files(options, &error) && open_view(&a, 0, &error);
    if (ok && is_diff && str_equal(options->inputs[0], options->inputs[1])) {
        b.dump = a.dump;
        ok = choose_target(&b, 1, &error);
    } else if (ok && is_diff) {
        ok = open_view(&b, 1, &error);
    }
    int status = !ok                       ? cli_error("%s", error.message)
                 : views[options->command] ? views[options->command](&a)
                                           : view_diff(&a, &b);
    printer_finish(&printer);
    dump_release(&dumps[0]);
    dump_release(&dumps[1]);
    return status;
}

int main(int argc, char **argv) {
    cli_set_program("irdump");
    if (argc > 1 && str_equal(argv[1], NVRTC_STEP_COMMAND))
        return nvrtc_step_main(argc - 1, argv + 1);
    if (argc > 1 && is_compiler_word(argv[1]) && !dir_exists(argv[1]))
        return launch_compiler(argv + 1);
    if (version_answer(argc, argv))
        return cli_finish(0);
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (!status && options.help)
        print_help(options.command);
    else if (!status)
        status = run(&options);
    options_release(&options);
    return cli_finish(status);
}
