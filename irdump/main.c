#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/term.h"
#include "irdump/stages/drivers.h"
#include "irdump/views/scope.h"

static int run_command(const struct scope *scope, const struct scope *second) {
    switch (scope->options->command) {
    case COMMAND_SHOW:
        return view_show(scope);
    case COMMAND_PASSES:
        return scope->views.len ? view_passes(scope->views.items) : scope_report_no_match(scope);
    case COMMAND_DIFF:
        return scope->options->resources ? view_regressions(scope, second) : view_diff(scope, second);
    case COMMAND_STATS:
        return view_stats(scope);
    case COMMAND_HTML:
        return view_html(scope);
    case COMMAND_LIST:
        return view_list(scope);
    case COMMAND_LOOPS:
        return view_loops(scope);
    default:
        return view_summary(scope);
    }
}

static int run(const struct options *options) {
    bool is_diff = options->command == COMMAND_DIFF;
    struct printer printer = {
        .color = term_has_color(stdout),
        .mangled = options->mangled,
        .pages = !options->no_pager && options->command != COMMAND_DUMP &&
                 options->command != COMMAND_STATS && options->command != COMMAND_HTML,
        .silent = output_is_stdout(options->json_path) || output_is_stdout(options->page_path),
    };
    struct scope a = {.options = options, .printer = &printer}, b = a;
    struct error error;
    bool ok = claim_output(options->json_path, "--json", &error) &&
              claim_output(options->page_path, "the page", &error) && scope_open(&a, 0, NULL, &error) &&
              (!is_diff || scope_open(&b, 1, &a, &error));
    int status = ok ? run_command(&a, &b) : cli_error("%s", error.message);
    printer_finish(&printer);
    scope_release(&b);
    scope_release(&a);
    return status;
}

int main(int argc, char **argv) {
    cli_set_program("irdump");
    if (argc > 1 && str_equal(argv[1], NVRTC_STEP_COMMAND))
        return nvrtc_step_main(argc - 1, argv + 1);
    if (argc > 1 && is_compiler_word(argv[1]) && !dir_exists(argv[1]))
        return launch_compiler(argv + 1);
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (status == OPTIONS_READY)
        status = run(&options);
    options_release(&options);
    return cli_finish(status);
}
