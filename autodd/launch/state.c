#include "autodd/launch/state.h"

#include <stdatomic.h>
#include <unistd.h>

#include "autodd/launch/judge.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/process.h"

bool launch_may_go_on(const struct launch_state *state) {
    return !process_interrupted() && clock_seconds() < state->deadline;
}

char *launch_path(struct launch_state *state, const char *name) {
    return xformat("%s/%zu-%s", state->dir, state->tests++, name);
}

void batch_add_bundle(struct launch_batch *batch, struct launch_state *state) {
    char *path = launch_path(state, "test" BUNDLE_EXTENSION);
    batch->failed |= !bundle_write(&state->bundle, path, batch->failed ? NULL : &batch->failure);
    strlist_add_owned(&batch->paths, path);
    vec_push(&batch->runs, (struct sightings){0});
}

struct replays {
    struct launch_batch *batch;
    const struct launch_state *state;
    atomic_bool failed;
};

static void replay_one(void *context, size_t index) {
    struct replays *replays = context;
    struct launch_batch *batch = replays->batch;
    struct error error;
    if (!observe_bundle(&replays->state->observer, batch->paths.items[index],
                        code_file_name(replays->state->form), &batch->runs.items[index], &error) &&
        !atomic_exchange(&replays->failed, true))
        batch->failure = error;
    unlink(batch->paths.items[index]);
}

void batch_replay(struct launch_batch *batch, struct launch_state *state) {
    struct replays replays = {batch, state, batch->failed};
    progress_update(&state->progress, "%s: %zu tests", state->stage, state->tests);
    parallel_for(batch->paths.len, state->options->jobs, replay_one, &replays);
    batch->failed = replays.failed;
}

bool batch_keeps_fault(const struct launch_batch *batch, const struct launch_state *state, size_t index) {
    const struct sightings *run = &batch->runs.items[index];
    for (size_t i = 0; i < run->all.len; i++)
        if (run->all.items[i].instruction == state->target.sighting.instruction &&
            target_fits(&state->target, run, &run->all.items[i]))
            return true;
    return false;
}

void launch_batch_release(struct launch_batch *batch) {
    for (size_t i = 0; i < batch->runs.len; i++)
        vec_release(&batch->runs.items[i].all);
    vec_release(&batch->runs);
    strlist_release(&batch->paths);
}

bool launch_keeps_fault(struct launch_state *state) {
    struct launch_batch batch = {0};
    batch_add_bundle(&batch, state);
    batch_replay(&batch, state);
    bool keeps = batch_keeps_fault(&batch, state, 0);
    launch_batch_release(&batch);
    return keeps;
}
