#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "replay/cli/commands.h"

static bool read_range(const char *text, struct record_request *request) {
    char *copy = xstrdup(text), *dash = strchr(copy, '-');
    int64_t first, last = INT64_MAX;
    if (dash)
        *dash++ = '\0';
    bool ok = str_to_int(copy, 1, INT64_MAX, &first) &&
              (!dash || !*dash || str_to_int(dash, first, INT64_MAX, &last));
    if (ok) {
        request->first = (uint64_t)first;
        request->last = (uint64_t)(dash ? last : first);
    }
    free(copy);
    return ok;
}

static bool read_request(const struct options *options, struct record_request *request, struct error *error) {
    const char *launch = options->launch ? options->launch : options->kernel ? "1" : "faulting";
    *request = (struct record_request){.argv = options->program,
                                       .output = options->output,
                                       .pattern = options->kernel,
                                       .fences = options->fences};
    if (!str_equal(launch, "faulting") && !read_range(launch, request))
        return error_set(
            error, "--launch is a number from 1, a range such as 5-9 or 5-, or faulting, not '%s'", launch);
    if (!request->output)
        request->output = request->first == request->last ? "launch" BUNDLE_EXTENSION : "launches";
    return true;
}

int command_record(const struct options *options) {
    struct record_request request;
    struct error error;
    if (!read_request(options, &request, &error))
        return cli_usage_error("%s", error.message);
    int status;
    process_catch_interrupts();
    enum record_outcome outcome = record_launches(&request, &status, &error);
    if (outcome == RECORD_FAILED)
        cli_error("%s", error.message);
    else if (outcome == RECORD_NOTHING)
        cli_warning("nothing was saved: %s", error.message);
    return status < 0 ? CLI_EXIT_ERROR : status;
}
