#include <unistd.h>

#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "replay/bundle/describe.h"
#include "replay/cli/commands.h"

static bool write_code(const struct options *options, const struct bundle *bundle, struct error *error) {
    const struct bundle_module *module = &bundle->modules.items[vec_last(&bundle->launches).module];
    const char *path = options->output ? options->output : "-";
    struct blob code = code_in_form(module, options->form);
    if (!code.size)
        return error_set(error, "%s holds no %s", options->bundle, code_form_names[options->form]);
    if (!output_is_stdout(path) || !isatty(STDOUT_FILENO))
        return claim_output(path, "the code", error) && output_write(path, code.data, code.size, error);
    safe_printf(stdout, "%.*s", (int)code.size, (const char *)code.data);
    return true;
}

int command_show(const struct options *options, struct bundle *bundle) {
    struct error error;
    if (options->form != CODE_FORMS)
        return write_code(options, bundle, &error) ? 0 : cli_error("%s", error.message);
    struct strbuf text = {0};
    describe_fully(bundle, &text);
    safe_printf(stdout, "%s", text.data);
    strbuf_release(&text);
    return 0;
}
