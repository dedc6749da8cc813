#include "autodd/launch/state.h"

#include "autodd/launch/judge.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/safe_text.h"
#include "common/toolchain/cuda.h"

bool launch_may_go_on(const struct launch_state *state) {
    return !process_interrupted() && clock_seconds() < state->deadline;
}

bool launch_observe(struct launch_state *state, struct sightings *run, struct error *error) {
    progress_update(&state->progress, "%s, after %zu tests", state->stage, state->tests++);
    bool ran = observe_bundle(&state->observer, &state->bundle, code_file_name(state->form), run, error);
    if (state->options->trace)
        safe_printf(stderr, "%s: %.3f s, %s\n", state->stage, run->seconds,
                    !ran           ? "did not run"
                    : run->all.len ? run->all.items[0].kind
                                   : "no fault");
    return ran;
}

bool launch_keeps_fault(struct launch_state *state) {
    struct sightings run = {0};
    bool keeps = false;
    if (launch_may_go_on(state))
        launch_observe(state, &run, NULL);
    for (size_t i = 0; i < run.all.len; i++)
        keeps |= run.all.items[i].instruction == state->target.sighting.instruction &&
                 target_fits(&state->target, &run, &run.all.items[i]);
    vec_release(&run.all);
    return keeps;
}

bool launch_is_clean_without(struct launch_state *state, struct control control) {
    struct blob *bytes = &state->bundle.buffers.items[control.buffer].pieces.items[control.piece].bytes,
                before = *bytes;
    struct sightings run;
    bytes->size = 0;
    bool is_clean = launch_observe(state, &run, NULL) && !run.all.len;
    *bytes = before;
    vec_release(&run.all);
    return is_clean;
}

bool launch_build(const struct launch_state *state, struct error *error) {
    char *nvcc = cuda_find_tool("nvcc", error), *source = path_join(state->dir, BUILT_PROGRAM ".cu");
    struct strlist argv = {0};
    struct process_result result = {0};
    strlist_add(&argv, nvcc ? nvcc : "");
    export_flags(&state->bundle, state->form, &argv);
    strlist_add(&argv, source);
    strlist_add_owned(&argv, xformat("-o=%s/" BUILT_PROGRAM, state->dir));
    bool built =
        nvcc &&
        export_program(&state->bundle, &(struct export_request){.path = source, .form = state->form},
                       &(uint64_t){0}, error) &&
        process_run(&(struct process_spec){.argv = argv.items, .merge_output = true}, &result, error) &&
        (process_succeeded(&result) || error_set(error, "nvcc rejects it:\n%s", strbuf_text(&result.out)));
    process_result_release(&result);
    strlist_release(&argv);
    free(source);
    free(nvcc);
    return built;
}
