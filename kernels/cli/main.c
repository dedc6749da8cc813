#include "common/base/cli.h"
#include "kernels/cli/options.h"

static int (*const commands[COMMAND_COUNT])(struct options *options) = {
    [COMMAND_CHECK] = command_check,           [COMMAND_BENCH] = command_bench,
    [COMMAND_TRAITS] = command_traits,         [COMMAND_EMIT] = command_emit,
    [COMMAND_PRECOMPILE] = command_precompile, [COMMAND_TRACE] = command_trace,
    [COMMAND_REPRO] = command_repro,
};

int main(int argc, char **argv) {
    cli_set_program("kerf-attn");
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (status == OPTIONS_READY)
        status = commands[options.command](&options);
    options_release(&options);
    return cli_finish(status);
}
