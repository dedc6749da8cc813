#include <signal.h>

#include "common/base/claims.h"
#include "common/base/cli.h"
#include "replay/cli/commands.h"

static int run_on_bundle(const struct options *options) {
    struct bundle bundle = {0};
    struct error error;
    int status;
    if (!claim_input(options->bundle, &error) || !bundle_read(&bundle, options->bundle, &error))
        status = cli_error("%s", error.message);
    else if (options->command == COMMAND_RUN)
        status = command_run(options, &bundle);
    else if (options->command == COMMAND_EXPORT)
        status = command_export(options, &bundle);
    else
        status = command_show(options, &bundle);
    bundle_release(&bundle);
    return status;
}

int main(int argc, char **argv) {
    cli_set_program("kerf-replay");
    signal(SIGXFSZ, SIG_IGN); // a file that cannot be written is an error to report
    struct options options;
    int status = options_parse(&options, argc, argv);
    if (status == OPTIONS_READY)
        status = options.command == COMMAND_RECORD ? command_record(&options) : run_on_bundle(&options);
    return cli_finish(status);
}
