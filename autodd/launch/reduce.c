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

#include "replay/record/record.h"

#define RECORDED_BUNDLE "launch" BUNDLE_EXTENSION

enum { FIRST_RUNS = 3, TIMES_SLOWER = 4 };
static const double USUAL_SECONDS = 1800, SPARE_SECONDS = 1;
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
        {"--slurm (start autodd itself with srun)", options->slurm},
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

static bool load(struct launch_state *state, const char *path, struct error *error) {
    struct bundle *bundle = &state->bundle;
    if (!claim_input(state->options->input, error) || !bundle_read(bundle, path, error))
        return false;
    if (bundle->code_only || bundle->launches.len > 1)
        return error_set(error, "%s does not hold one launch with its data", path);
    // The result is for nvcc, which takes a function for device code only if it says so.
    text_vec *options = &bundle->modules.items[0].options;
    size_t kept = 0;
    for (size_t i = 0; i < options->len; i++)
        if (!strstr(options->items[i], "-device-as-default") &&
            strcmp(options->items[i], "-default-device") != 0)
            options->items[kept++] = options->items[i];
    options->len = kept;
    bundle->has_outputs = false;
    for (size_t i = 0; i < bundle->buffers.len; i++)
        bundle->buffers.items[i].after = (struct blob){0};
    state->dir = dir_make_temp("autodd", error);
    if (state->dir)
        process_remove_at_exit(state->dir);
    observer_init(&state->observer, state->dir);
    return state->dir;
}

static int find_target(struct launch_state *state, struct error *error) {
    struct sightings runs[FIRST_RUNS] = {0};
    struct observer *observer = &state->observer;
    state->stage = "the first runs";
    bool ran = launch_observe(state, runs, error);
    if (!runs[0].all.len && (!ran || state->bundle.fault) && observer->sanitizer && !process_interrupted()) {
        observer_drop_sanitizer(observer);
        ran = launch_observe(state, runs, error);
    }
    int status = runs[0].all.len ? EXIT_REDUCED : ran ? EXIT_NO_FAILURE : CLI_EXIT_ERROR;
    if (status == EXIT_NO_FAILURE)
        error_set(error, "the launch does not fault when it is replayed%s",
                  observer->sanitizer ? ", and memcheck finds nothing in it" : "");
    if (status == EXIT_REDUCED) {
        for (int i = 1; i < FIRST_RUNS && runs[0].all.items[0].whereabouts != NO_ADDRESS; i++)
            launch_observe(state, &runs[i], NULL);
        target_choose(&state->target, runs, FIRST_RUNS);
        double timeout = state->options->failure.timeout;
        observer->timeout = timeout ? timeout : TIMES_SLOWER * runs[0].seconds + SPARE_SECONDS;
    }
    for (int i = 0; i < FIRST_RUNS; i++)
        vec_release(&runs[i].all);
    return process_interrupted() ? EXIT_INTERRUPTED : status;
}

// With only the driver's message to hold on to, edits of the code would soon leave another bug.
static void shrink(struct launch_state *state) {
    if (state->target.sighting.has_block)
        launch_take_code(state);
    else
        cli_warning("only the grid and the data shrink, since compute-sanitizer is missing or does not see "
                    "the fault");
    launch_shrink_grid(state);
    launch_shrink_data(state, clock_seconds() + DATA_SHARE * (state->deadline - clock_seconds()));
    launch_shrink_code(state);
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
    observer_release(&state.observer);
    bundle_release(&state.bundle);
    vec_release(&state.controls);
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
