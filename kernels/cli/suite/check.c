// The ways in which a case is run to be checked: once, repeatedly, on several streams, or from a graph.
#include "kernels/cli/suite/trial.h"

static bool run(struct turn *turn, const struct instance *instance, int stream) {
    return turn_run(turn, instance, turn->trial->card->streams[stream]);
}

enum { REPLAYS = 8 };

// A small tensor that is given a freed workspace changes only a few bytes of what the last run left there.
// Each part of a workspace starts at a multiple of PART_BYTES.
static void scribble(const struct instance *instance, size_t bytes, unsigned char value) {
    enum { PART_BYTES = 256, PARTS = 8 };
    char *workspace = instance_workspace(instance);
    for (size_t at = 0; at < (size_t)PARTS * PART_BYTES && at + bytes <= instance->workspace_bytes;
         at += PART_BYTES)
        card_fill(instance->card, workspace + at, value, bytes, NULL);
}

// The run on other tensors comes between, so that a graph that kept no addresses of its own fails. Returns
// how many replays it has observed.
static int replay_graph(struct turn *turn, const struct instance *captured, const struct instance *other,
                        struct observed *observed) {
    struct card *card = turn->trial->card;
    card_begin_capture(card, card->streams[0]);
    bool ok = run(turn, captured, 0);
    struct CUgraphExec_st *graph = card_end_capture(card, card->streams[0]);
    int replays = 0;
    for (ok = ok && run(turn, other, 0); ok && replays < REPLAYS && !card->failed; replays++) {
        card_launch_graph(card, graph, card->streams[replays % 2]);
        card_wait(card);
        turn_observe(turn, captured, &observed[replays]);
        for (size_t i = 0; i < captured->work->buffer_count; i++)
            if (captured->work->buffers[i].is_output)
                card_fill(card, captured->buffers[i], POISON, captured->work->buffers[i].bytes, NULL);
        scribble(captured, replays + 1, replays % 3);
    }
    if (ok)
        card_launch_graph(card, graph, card->streams[0]);
    card_wait(card);
    card_destroy_graph(graph);
    return replays;
}

static void run_on_streams(struct turn *turn, const struct instance *instances, int count) {
    enum { ROUNDS = 4 };
    for (int i = 0; i < ROUNDS * count; i++)
        if (!run(turn, &instances[i % count], i % count))
            return;
}

static void run_repeatedly(struct turn *turn, const struct instance *instance, int count) {
    uint64_t first = 0;
    for (int i = 0; i < count && run(turn, instance, 0) && count > 1; i++) {
        uint64_t hash = instance_hash_outputs(instance);
        if (i && hash != first) {
            turn->failure = FAILURE_UNSTEADY;
            error_set(&turn->error, "run %d of %d differs in its bits from the first", i + 1, count);
            return;
        }
        first = hash;
        turn_show_life(turn);
        if (i + 1 < count)
            instance_poison_outputs(instance);
    }
}

static void check_job(struct trial *trial, struct job *job) {
    const struct attn_case *c = trial->work.words;
    int count = c->graph ? 2 : c->streams, runs = 0;
    struct instance instances[CARD_STREAMS];
    struct observed observed[REPLAYS + CARD_STREAMS] = {0};
    struct turn turn;
    if (!turn_begin(&turn, trial, job))
        return;
    turn_place(&turn, instances, count, 0);
    if (c->graph)
        runs = replay_graph(&turn, &instances[0], &instances[1], observed);
    else if (count > 1)
        run_on_streams(&turn, instances, count);
    else
        run_repeatedly(&turn, &instances[0], c->repeat);
    card_wait(trial->card);
    for (int i = 0; i < count; i++) {
        turn_observe(&turn, &instances[i], &observed[runs++]);
        instance_release(&instances[i]);
    }
    turn_end(&turn, observed, runs);
}

void check_case(struct suite *suite, struct card *card, size_t case_index) {
    trial_run(suite, card, case_index, false, check_job);
}
