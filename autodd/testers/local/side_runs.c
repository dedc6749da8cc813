#include "autodd/testers/local/side_runs.h"

#include <math.h>
#include <unistd.h>

#include "autodd/testers/local/calibrate.h"
#include "autodd/testers/local/calibrate_rate.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/str.h"

#define LEAST_PATIENCE_SECONDS 1.0

enum { POLL_MICROSECONDS = 1000 };

enum purpose { EMPTIED, REPEAT, WARM_UP };

struct side_run {
    enum purpose purpose;
    enum nvcc_step_kind target; // of a warm-up
    enum prelude prelude;       // likewise
    atomic_bool is_given_up, is_over;
    struct observation observation;
    struct fork_run forked;
    uint64_t warm_up;
};

struct side_runs {
    struct oracle *oracle;
    struct oracle untaught; // a shallow copy, which the first run does not change
    const struct candidate *input;
    size_t count, most;
    struct side_run items[];
};

static void add(struct side_runs *runs, enum purpose purpose, enum nvcc_step_kind target,
                enum prelude prelude) {
    if (runs->count < runs->most)
        runs->items[runs->count++] = (struct side_run){purpose, target, prelude, .is_over = false};
}

// The likeliest come first. Those for nvlink and the host's compiler have more than one front end.
static void add_warm_ups(struct side_runs *runs) {
    static const enum nvcc_step_kind targets[][2] = {{NVCC_CICC, NVCC_CUDAFE},
                                                     {NVCC_NVLINK, NVCC_HOST_COMPILE}};
    static const enum prelude preludes[] = {PRELUDE_LEAN, PRELUDE_FULL, PRELUDE_BARE, PRELUDE_STANDARD};
    for (size_t pair = 0; pair < COUNT_OF(targets); pair++)
        for (size_t i = 0; i < 2 * COUNT_OF(preludes); i++)
            add(runs, WARM_UP, targets[pair][i % 2], preludes[i / 2]);
}

struct side_runs *side_runs_plan(struct oracle *oracle, const struct candidate *input, int spare_workers) {
    // Company would disturb a run that is timed, and a build tree takes long to fill.
    bool is_alone = oracle->spec.run || oracle->signature.bound || oracle->command.time_bound ||
                    oracle->layout.scope->trees.len || spare_workers < 0;
    size_t most = is_alone ? 0 : (size_t)spare_workers;
    struct side_runs *runs = xcalloc(1, sizeof *runs + most * sizeof *runs->items);
    *runs = (struct side_runs){oracle, *oracle, input, .most = most};
    runs->untaught.limits = calibration_first_limits(oracle, false);
    if (oracle->caches.front_ends)
        add_warm_ups(runs);
    if (oracle->command.kind != COMMAND_NVCC && oracle->command.kind != COMMAND_SCRIPT)
        add(runs, EMPTIED, 0, 0);
    for (int i = calibration_most_repeats(oracle); i > 0; i--)
        add(runs, REPEAT, 0, 0);
    return runs;
}

void side_runs_free(struct side_runs *runs) {
    for (size_t i = 0; i < runs->count; i++)
        observation_release(&runs->items[i].observation);
    free(runs);
}

size_t side_runs_count(const struct side_runs *runs) {
    return runs->count;
}

// An only worker does them all, after the first run.
static struct worker *worker_of(const struct side_runs *runs, size_t index) {
    return &runs->oracle->workers[runs->oracle->worker_count > 1 ? 1 + index : 0];
}

static void warm_up(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct side_run *run) {
    struct replay replay;
    if (replay_init(&replay, &oracle->command, oracle->layout.file, worker, oracle->caches))
        replay_aim_at_last(&replay, run->target);
    replay_use_huge_pages(&replay);
    worker->warm_up = (struct warm_up){0};
    if (replay.chain.len)
        replay_test(&replay, worker, run->prelude, test_file(test)->text, test_file(test)->len,
                    oracle->limits, &run->observation);
    run->warm_up = worker->warm_up.key;
    replay_release(&replay);
}

double side_runs_do(struct side_runs *runs, size_t index) {
    struct side_run *run = &runs->items[index];
    struct worker *worker = worker_of(runs, index);
    const struct oracle *oracle = &runs->untaught;
    struct candidate *empty = run->purpose == EMPTIED ? candidate_emptied(runs->input) : NULL;
    struct test test = {.candidate = empty ? empty : runs->input};
    double before = worker->cpu_seconds;
    if (run->is_given_up || !oracle_stage(runs->oracle, worker, &test))
        run->observation.end = PROCESS_INTERRUPTED;
    else if (run->purpose == WARM_UP)
        warm_up(oracle, worker, &test, run);
    else if (run->purpose == REPEAT && oracle->forks)
        run->forked = fork_test(oracle->forks, worker, oracle->limits, true, &run->observation);
    else
        oracle_compile(oracle, worker, &test, &run->observation);
    candidate_release(empty);
    run->is_over = true;
    return worker->cpu_seconds - before;
}

static enum nvcc_step_kind target_that_serves(const char *failing_tool) {
    if (str_equal(failing_tool, "cicc") || str_equal(failing_tool, "ptxas"))
        return NVCC_CICC;
    if (str_equal(failing_tool, "cudafe++"))
        return NVCC_CUDAFE;
    return str_equal(failing_tool, "nvlink") ? NVCC_NVLINK : NVCC_HOST_COMPILE;
}

static void give_up(struct side_runs *runs, size_t index) {
    runs->items[index].is_given_up = true;
    if (runs->oracle->worker_count > 1)
        worker_of(runs, index)->cancelled = true;
}

void side_runs_wind_up(struct side_runs *runs, bool failure_is_known) {
    const struct oracle *oracle = runs->oracle;
    enum nvcc_step_kind target = target_that_serves(oracle->signature.step.tool);
    for (size_t i = 0; i < runs->count; i++)
        if (!failure_is_known || (runs->items[i].purpose == WARM_UP && runs->items[i].target != target))
            give_up(runs, i);
    double deadline = clock_seconds() + fmax(oracle->first_seconds, LEAST_PATIENCE_SECONDS);
    for (size_t i = 0; i < runs->count && oracle->worker_count > 1; i++) {
        while (!runs->items[i].is_over && clock_seconds() < deadline)
            usleep(POLL_MICROSECONDS);
        if (!runs->items[i].is_over)
            give_up(runs, i);
    }
}

// A failure that took a second, verbose run to pin down does not show in a plain one.
static enum verdict judge(const struct side_runs *runs, const struct side_run *run) {
    if (run->observation.end == PROCESS_INTERRUPTED || runs->oracle->verbose)
        return VERDICT_CUT_SHORT;
    return signature_matches(&runs->oracle->signature, &run->observation, false) ? VERDICT_KEPT
                                                                                 : VERDICT_LOST;
}

enum verdict side_runs_judge_emptied(const struct side_runs *runs) {
    return runs->count && runs->items->purpose == EMPTIED ? judge(runs, runs->items) : VERDICT_CUT_SHORT;
}

int side_runs_count_repeats(const struct side_runs *runs) {
    int repeats = 0;
    for (const struct side_run *run = runs->items; run < runs->items + runs->count; run++) {
        enum verdict verdict = run->purpose == REPEAT ? judge(runs, run) : VERDICT_CUT_SHORT;
        if (verdict == VERDICT_LOST)
            return 0;
        repeats += verdict == VERDICT_KEPT;
        if (verdict == VERDICT_KEPT && runs->oracle->forks)
            fork_note_failure(runs->oracle->forks, run->forked);
    }
    return repeats;
}

void side_runs_list_warm_ups(const struct side_runs *runs, warm_up_keys *keys) {
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i].warm_up)
            vec_push(keys, runs->items[i].warm_up);
}
