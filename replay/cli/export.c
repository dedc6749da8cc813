#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "replay/bundle/describe.h"
#include "replay/cli/commands.h"

int command_export(const struct options *options, struct bundle *bundle) {
    const char *input = options->bundle;
    char *usual = path_with_extension(input, ".cu");
    struct export_request request = {
        .path = options->output ? options->output : usual,
        .form = options->form == CODE_FORMS ? code_best_form(bundle->modules.items) : options->form,
        .one_file = output_is_stdout(options->output)};
    struct error error;
    uint64_t data_bytes = 0;
    int status = claim_output(request.path, "the program", &error) &&
                         export_program(bundle, &request, &data_bytes, &error)
                     ? 0
                     : cli_error("%s", error.message);
    if (!status && !request.one_file) {
        struct strbuf size = {0};
        describe_size(data_bytes, &size);
        safe_printf(stdout, "%s: the launch, with its code as %s", request.path,
                    code_form_names[request.form]);
        if (data_bytes)
            safe_printf(stdout, ", and %s of data beside it", size.data);
        putchar('\n');
        strbuf_release(&size);
    }
    free(usual);
    return status;
}
