#include "autodd/launch/reduce.h"

#include <string.h>

#include "autodd/launch/account.h"
#include "autodd/launch/stages.h"
#include "autodd/reduction.h"
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/toolchain/cuda.h"
#include "replay/record/record.h"

#define RECORDED_BUNDLE "launch" BUNDLE_EXTENSION

enum { FIRST_RUNS = 3, TIMES_SLOWER = 8 };
static const double USUAL_SECONDS = 1800, FIRST_TIMEOUT = 600, SPARE_SECONDS = 10;
// Data that resists may take this share of the time that is left.
static const double DATA_SHARE = 0.4;

bool launch_is_wanted(const struct options *options) {
    return !options->input || bundle_is_one(options->input);
}

// NULL if there is none.
static const char *needless_option(const struct options *options) {
    const struct failure_spec *failure = &options->failure;
    const struct {
        const char *name;
        bool given;
    } all[] = {
        {"a second file", options->inputs.len > 1},
        {"a command after --", options->input && options->after_dashes.len},
        {"--err-msg", failure->err_msg},
        {"--err-regex", failure->err_regex},
        {"--hang", failure->hang_seconds > 0},
        {"--memory", failure->memory_mb > 0},
        {"--differs-from", failure->differs_from},
        {"a --sanitizer other than memcheck",
         failure->sanitizer && strcmp(failure->sanitizer, "memcheck") != 0},
        {"--valid-with", failure->valid_with},
        {"--test", options->test_script},
        {"--project", options->project},
        {"--language", options->language},
        {"--nvrtc", options->nvrtc},
        {"--to-ptx", options->to_ptx},
        {"--resume", options->resume},
        {"--report", options->report},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].given)
            return all[i].name;
    return NULL;
}

static bool claim_outputs(const struct options *options, const char *output, struct error *error) {
    return claim_output(output, "the result", error) && claim_output(options->json, "--json", error);
}

static int record(const struct options *options, const char *path) {
    struct record_request request = {
        .argv = options->after_dashes.items, .output = path, .pattern = options->kernel};
    struct error error;
    int status;
    enum record_outcome outcome = record_launches(&request, &status, &error);
    if (outcome == RECORD_SAVED)
        return EXIT_REDUCED;
    cli_error("%s", error.message);
    return process_interrupted()       ? EXIT_INTERRUPTED
           : outcome == RECORD_NOTHING ? EXIT_NO_FAILURE
                                       : CLI_EXIT_ERROR;
}

static bool find_tools(struct observer *observer, struct error *error) {
    char *self = file_resolve("/proc/self/exe"), *bin = path_dirname(self);
    char *sanitizer = cuda_find_tool("compute-sanitizer", NULL);
    snprintf(observer->self, sizeof observer->self, "%s", self);
    snprintf(observer->replay, sizeof observer->replay, "%s/kerf-replay", bin);
    snprintf(observer->sanitizer, sizeof observer->sanitizer, "%s", sanitizer ? sanitizer : "");
    observer->timeout = FIRST_TIMEOUT;
    free(sanitizer);
    free(bin);
    free(self);
    return file_exists(observer->replay) ||
           error_set(error, "cannot find %s, which is part of Kerf", observer->replay);
}

static bool load(struct launch_state *state, const char *path, struct error *error) {
    struct bundle *bundle = &state->bundle;
    if (!claim_input(state->options->input, error) || !bundle_read(bundle, path, error))
        return false;
    if (bundle->code_only || bundle->launches.len > 1)
        return error_set(error, "%s does not hold one launch with its data", path);
    bundle->has_outputs = false;
    for (size_t i = 0; i < bundle->buffers.len; i++)
        bundle->buffers.items[i].after = (struct blob){0};
    state->dir = dir_make_temp("autodd", error);
    if (state->dir)
        process_remove_at_exit(state->dir);
    return state->dir && find_tools(&state->observer, error);
}

static struct launch_batch first_runs(struct launch_state *state) {
    struct launch_batch batch = {0};
    for (int i = 0; i < FIRST_RUNS; i++)
        batch_add_bundle(&batch, state);
    batch_replay(&batch, state);
    return batch;
}

static int find_target(struct launch_state *state, struct error *error) {
    state->stage = "first runs";
    struct launch_batch batch = first_runs(state);
    bool is_seen = batch.runs.items[0].all.len;
    if (!is_seen && (batch.failed || state->bundle.fault) && state->observer.sanitizer[0] &&
        !process_interrupted()) {
        state->observer.sanitizer[0] = '\0';
        launch_batch_release(&batch);
        batch = first_runs(state);
        is_seen = batch.runs.items[0].all.len;
    }
    int status = is_seen ? EXIT_REDUCED : batch.failed ? CLI_EXIT_ERROR : EXIT_NO_FAILURE;
    if (is_seen) {
        target_choose(&state->target, batch.runs.items, batch.runs.len);
        double timeout = state->options->failure.timeout;
        state->observer.timeout =
            timeout ? timeout : TIMES_SLOWER * batch.runs.items[0].seconds + SPARE_SECONDS;
    } else if (batch.failed) {
        *error = batch.failure;
    } else {
        error_set(error, "the launch does not fault when it is replayed%s",
                  state->observer.sanitizer[0] ? ", and memcheck finds nothing in it" : "");
    }
    launch_batch_release(&batch);
    return process_interrupted() ? EXIT_INTERRUPTED : status;
}

// Without an instruction to hold on to, edits of the code would soon leave another bug with the same message.
static void shrink(struct launch_state *state) {
    if (state->target.sighting.whereabouts != NO_ADDRESS || state->target.sighting.instruction)
        launch_take_code(state);
    else if (!state->observer.sanitizer[0])
        cli_warning("only the grid and the data shrink, since compute-sanitizer is missing or does not see "
                    "the fault");
    launch_shrink_grid(state);
    launch_shrink_data(state, clock_seconds() + DATA_SHARE * (state->deadline - clock_seconds()));
    uint64_t before = state->bundle.modules.items[0].cubin.size;
    launch_shrink_code(state);
    if (state->bundle.modules.items[0].cubin.size != before &&
        bundle_data_size(&state->bundle) > sizeof(uint64_t))
        launch_shrink_data(state, state->deadline);
    launch_mark_fault(state);
}

static int reduce_bundle(const struct options *options, const char *path, const char *output,
                         double started) {
    struct launch_state state = {.options = options, .form = CODE_CUBIN};
    struct error error;
    state.deadline = started + (options->time_limit ? options->time_limit : USUAL_SECONDS);
    progress_init(&state.progress, options->quiet ? NULL : stderr);
    int status = load(&state, path, &error) ? find_target(&state, &error) : CLI_EXIT_ERROR;
    progress_clear(&state.progress);
    if (status == EXIT_REDUCED) {
        struct launch_account account = account_open(&state, path, output, started);
        shrink(&state);
        status = !account_close(&account, &state, &error) ? CLI_EXIT_ERROR
                 : process_interrupted()                  ? EXIT_INTERRUPTED
                                                          : EXIT_REDUCED;
    }
    if (status == CLI_EXIT_ERROR || status == EXIT_NO_FAILURE)
        cli_error("%s", error.message);
    bundle_release(&state.bundle);
    free(state.statement);
    free(state.dir);
    return status;
}

int launch_reduce(const struct options *options) {
    double started = clock_seconds();
    if (needless_option(options))
        return cli_usage_error("%s does not apply to a launch", needless_option(options));
    const char *given = options->input ? options->input : options->output ? options->output : RECORDED_BUNDLE;
    int stem = (int)(path_extension(given) - given);
    char *path = options->input            ? xstrdup(given)
                 : output_is_stdout(given) ? xstrdup(RECORDED_BUNDLE)
                                           : xformat("%.*s" BUNDLE_EXTENSION, stem, given);
    char *output = options->output ? xstrdup(options->output) : xformat("%.*s.min.cu", stem, given);
    struct error error;
    int status = claim_outputs(options, output, &error) ? EXIT_REDUCED : cli_error("%s", error.message);
    if (status == EXIT_REDUCED && !options->input)
        status = record(options, path);
    if (status == EXIT_REDUCED)
        status = reduce_bundle(options, path, output, started);
    free(output);
    free(path);
    return status;
}
