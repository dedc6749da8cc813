

#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "replay/bundle/describe.h"
#include "replay/cli/commands.h"
#include "replay/run/code.h"
#include "replay/run/replay.h"

enum { EXIT_MISMATCH = 1, EXIT_FAULTS_AGAIN = 3, USUAL_RUNS = 11, JSON_FORMAT = 1 };

static const struct {
    const char *name, *text;
    int status;
} verdicts[] = {
    [REPLAY_IDENTICAL] = {"identical", "matches the recording byte for byte", 0},
    [REPLAY_CLOSE] = {"close", "matches the recording within tolerance", 0},
    [REPLAY_RAN] = {"ran", "ran without a fault; no outputs were recorded to compare", 0},
    [REPLAY_SAME_FAULT] = {"same-fault", "faults as recorded", EXIT_FAULTS_AGAIN},
    [REPLAY_OTHER_FAULT] = {"other-fault", "does not match the recording: it faults", EXIT_MISMATCH},
    [REPLAY_FAULT_GONE] = {"fault-gone", "ran without the recorded fault", EXIT_MISMATCH},
    [REPLAY_DIFFERS] = {"differs", "does not match the recording: its outputs differ", EXIT_MISMATCH},
};

static void print_reasons(const struct bundle *bundle, const struct replay_request *request,
                          const struct replay *replay, FILE *out) {
    for (size_t i = 0; i < bundle->gaps.len; i++)
        safe_printf(out, "  not captured: %s\n", bundle->gaps.items[i]);
    if (request->edited || replay->varies || bundle->gaps.len)
        return;
    if (replay->verdict == REPLAY_FAULT_GONE && request->placement == PLACE_APART)
        fputs("  a small overrun of a buffer that lies apart faults only under compute-sanitizer\n", out);
    else if (replay->verdict == REPLAY_FAULT_GONE)
        fputs("  the fault may depend on timing, or on memory that the arguments do not point into\n", out);
    else
        fputs("  the kernel may read a clock, unset shared memory, or memory that its arguments do not point "
              "into\n",
              out);
}

static void print_replay(const struct bundle *bundle, const struct replay_request *request,
                         const struct replay *replay, int status, FILE *out) {
    struct strbuf kernel = {0};
    describe_kernel(&vec_last(&bundle->launches), &kernel);
    safe_printf(out, "%s: %s%s%s\n%s", kernel.data, verdicts[replay->verdict].text,
                replay->fault_text ? ": " : "", replay->fault_text ? replay->fault_text : "",
                strbuf_text(&replay->report));
    if (replay->varies)
        fputs("  its outputs vary from run to run, as with atomics or a race\n", out);
    if (status == EXIT_MISMATCH)
        print_reasons(bundle, request, replay, out);
    if (replay->relocated)
        fprintf(out, "  %zu of its buffers were relocated\n", replay->relocated);
    if (!replay->fault_text && !replay_is_watched())
        fprintf(out, "  %.1f us, the median of %d run%s\n", replay->microseconds, replay->runs,
                replay->runs == 1 ? "" : "s");
    strbuf_release(&kernel);
}

static bool write_json(const char *path, const struct bundle *bundle, const struct replay *replay,
                       struct error *error) {
    json_t *json =
        json_pack("{si so ss ss? sb sI si so so}", "format", JSON_FORMAT, "kernel",
                  cli_json_string(vec_last(&bundle->launches).kernel), "verdict",
                  verdicts[replay->verdict].name, "fault", replay->fault_text, "varies", replay->varies,
                  "relocated", (json_int_t)replay->relocated, "runs", replay->runs, "microseconds",
                  replay->fault_text ? json_null() : cli_json_number(replay->microseconds), "differences",
                  cli_json_string(strbuf_text(&replay->report)));
    bool written = cli_write_json(path, json, error);
    json_decref(json);
    return written;
}

int command_run(const struct options *options, struct bundle *bundle) {
    struct replay_request request = {.placement = options->apart || replay_is_sanitized() ? PLACE_APART
                                                                                          : PLACE_AS_RECORDED,
                                     .tolerance = {NULL, options->rtol, options->atol},
                                     .runs = options->runs         ? options->runs
                                             : replay_is_watched() ? 1
                                                                   : USUAL_RUNS,
                                     .edited = options->with};
    struct replay replay = {0};
    struct error error;
    bool ok = (!options->dtype || (request.tolerance.dtype = dtype_from_name(options->dtype, &error))) &&
              claim_input(options->with, &error) && claim_output(options->json, "--json", &error) &&
              (!options->with || code_swap(bundle, options->with, &error)) &&
              replay_bundle(bundle, &request, &replay, &error);
    bool is_fixed = request.edited && replay.verdict == REPLAY_FAULT_GONE;
    int status = is_fixed ? 0 : verdicts[replay.verdict].status;
    if (ok)
        print_replay(bundle, &request, &replay, status, output_is_stdout(options->json) ? stderr : stdout);
    ok = ok && (!options->json || write_json(options->json, bundle, &replay, &error));
    strbuf_release(&replay.report);
    return ok ? status : cli_error("%s", error.message);
}
