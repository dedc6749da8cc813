#include "autodd/launch/account.h"

#include <inttypes.h>

#include "autodd/launch/judge.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

#include "replay/bundle/describe.h"

enum { JSON_FORMAT = 1, MOST_DATA_AS_TEXT = 4096 };

static struct launch_size size_of(const struct bundle *bundle, enum code_form form) {
    const unsigned *grid = bundle->launches.items[0].grid;
    return (struct launch_size){
        (uint64_t)grid[0] * grid[1] * grid[2], bundle_data_size(bundle),
        form == CODE_CUBIN ? 0 : code_count_lines(code_in_form(bundle->modules.items, form))};
}

struct launch_account account_open(const struct launch_state *state, const char *input, const char *output,
                                   double started) {
    const struct bundle *bundle = &state->bundle;
    struct launch_account account = {input, output, started, state->target.sighting,
                                     .before = size_of(bundle, code_best_form(bundle->modules.items))};
    memcpy(account.grid, bundle->launches.items[0].grid, sizeof account.grid);
    struct strbuf fault = {0};
    sighting_describe(&account.fault, &fault);
    if (!state->options->quiet)
        safe_printf(stderr, "keeping: %s\n", fault.data);
    strbuf_release(&fault);
    return account;
}

static bool write_program(const struct launch_account *account, const struct launch_state *state,
                          const char *shown, struct error *error) {
    const char *path = account->output;
    struct export_request request = {.path = path, .form = state->form};
    request.one_file = output_is_stdout(path) ||
                       (state->form != CODE_CUBIN && bundle_data_size(&state->bundle) <= MOST_DATA_AS_TEXT);
    struct strbuf heading = {0}, fault = {0};
    export_add_comment(&heading, "Reduced by autodd " KERF_VERSION " from ", account->input);
    export_add_heading(&state->bundle, &request, &heading);
    sighting_describe(&account->fault, &fault);
    export_add_comment(&heading, "Input:    ", fault.data);
    export_add_comment(&heading, "Result:   ", shown);
    const unsigned *block = account->fault.block, *grid = account->grid;
    if (state->block_is_pinned)
        strbuf_addf(&heading,
                    "// The one block stands for block (%u, %u, %u) of a grid of (%u, %u, %u), whose numbers "
                    "are in the code.\n",
                    block[0], block[1], block[2], grid[0], grid[1], grid[2]);
    strbuf_add_str(&heading, "// Buffers have their true sizes, and hold zeros where nothing is put.\n");
    request.heading = heading.data;
    uint64_t data_bytes;
    bool written = export_program(&state->bundle, &request, &data_bytes, error);
    strbuf_release(&fault);
    strbuf_release(&heading);
    return written;
}

// What the program itself shows, which may differ from what its bundle does. The caller frees it.
static char *confirm(const struct launch_account *account, struct launch_state *state, struct error *error) {
    char *program = path_join(state->dir, BUILT_PROGRAM);
    struct sightings run = {0};
    struct strbuf shown = {0};
    progress_update(&state->progress, "building and running the result");
    bool ran = launch_build(state, error) && observe_program(&state->observer, program, &run, error);
    for (size_t i = 0; ran && !shown.len && i < run.all.len; i++) {
        struct sighting sighting = run.all.items[i];
        sighting.place[0] = '\0'; // it is a line of a file without the heading
        if (sighting_is_alike(&sighting, &account->fault))
            sighting_describe(&sighting, &shown);
    }
    if (ran && !shown.len)
        error_set(error, "built by nvcc, it shows %s", run.all.len ? run.all.items[0].kind : "no fault");
    progress_clear(&state->progress);
    vec_release(&run.all);
    free(program);

    return shown.data;
}

static void add_summary(const struct launch_account *account, const struct launch_state *state,
                        struct launch_size after, struct strbuf *out) {
    strbuf_addf(out, "%s: %" PRIu64 " -> %" PRIu64 " blocks, ", account->output, account->before.blocks,
                after.blocks);
    describe_size(account->before.data_bytes, out);
    strbuf_add_str(out, " -> ");
    describe_size(after.data_bytes, out);
    strbuf_add_str(out, " of data, ");
    if (state->form == CODE_CUBIN)
        strbuf_add_str(out, "the code as a cubin");
    else
        strbuf_addf(out, "%" PRIu64 " -> %" PRIu64 " lines of %s", account->before.code_lines,
                    after.code_lines, state->form == CODE_PTX ? "PTX" : "source");
    strbuf_addf(out, ", in %.0f s\n", clock_seconds() - account->started);
}

static json_t *size_json(struct launch_size size) {
    return json_pack("{sI sI sI}", "blocks", (json_int_t)size.blocks, "data_bytes",
                     (json_int_t)size.data_bytes, "code_lines", (json_int_t)size.code_lines);
}

static bool write_json(const struct launch_account *account, const struct launch_state *state,
                       struct launch_size after, const char *shown, struct error *error) {
    struct strbuf fault = {0};
    sighting_describe(&account->fault, &fault);
    json_t *json = json_pack("{si so so sb sf so so ss so so}", "format", JSON_FORMAT, "input",
                             cli_json_string(account->input), "output", cli_json_string(account->output),
                             "finished", launch_may_go_on(state), "seconds",
                             clock_seconds() - account->started, "signature", cli_json_string(fault.data),
                             "result", cli_json_string(shown), "code", code_form_names[state->form], "before",
                             size_json(account->before), "after", size_json(after));
    bool written = cli_write_json(state->options->json, json, error);
    json_decref(json);
    strbuf_release(&fault);
    return written;
}

bool account_close(const struct launch_account *account, struct launch_state *state, struct error *error) {
    const struct options *options = state->options;
    struct launch_size after = size_of(&state->bundle, state->form);
    struct error doubt = {"the run was interrupted"};
    char *shown = process_interrupted() ? NULL : confirm(account, state, &doubt);
    bool ok = write_program(account, state, shown ? shown : "not confirmed", error) &&
              (!options->json || write_json(account, state, after, shown, error));
    if (ok && !shown)
        cli_warning("%s is not confirmed to show the fault: %s", account->output, doubt.message);
    struct strbuf summary = {0};
    add_summary(account, state, after, &summary);
    if (ok && !options->quiet)
        safe_printf(output_is_stdout(options->json) || output_is_stdout(account->output) ? stderr : stdout,
                    "%s", summary.data);
    strbuf_release(&summary);
    free(shown);
    return ok;
}
