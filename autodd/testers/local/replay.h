// Cheap tests: only the nvcc steps that lead to the failing one, with less than all of cuda_runtime.h.
#pragma once

#include "autodd/testers/local/back_ends.h"
#include "autodd/testers/local/command.h"
#include "autodd/testers/local/front_ends.h"
#include "autodd/testers/local/head_cache.h"
#include "autodd/testers/local/worker.h"
#include "common/toolchain/nvcc_plan.h"

// What stands in for the headers that nvcc includes by itself. Each is cheaper than the one before.
enum prelude { PRELUDE_FULL, PRELUDE_LEAN, PRELUDE_STANDARD, PRELUDE_BARE, PRELUDE_COUNT };

// The include guards that PRELUDE_LEAN sets, which keep out the bulkiest parts that programs seldom use.
extern const char *const lean_guards[]; // ends with NULL

struct replay {
    struct nvcc_plan plan;
    VEC(size_t) chain; // indices of the steps to run; empty when there is no replay
    char *preludes[PRELUDE_COUNT];
    const char *file;
    struct head_cache *heads; // NULL unless only the first step reads the source
    struct pausing pausing;
    struct back_ends *back_ends; // NULL unless the chain ends with steps that read only what cicc made
    size_t front_steps;          // of the chain, before those
};

// Plans for the step named `target`, and writes the preludes to `dir`. The plan suits each of `workers`.
bool replay_init(struct replay *replay, const struct command *command, const char *file,
                 const struct worker *workers, int worker_count, struct step_name target, const char *dir,
                 struct error *error);
// Spares the steps most of their page faults, at the price of some memory.
void replay_use_huge_pages(struct replay *replay);
void replay_release(struct replay *replay);

// Runs the chain on `text`, which is staged.
void replay_test(const struct replay *replay, struct worker *worker, enum prelude prelude, const char *text,
                 size_t len, struct limits limits, struct observation *observation);
// Runs the chain's first `count` steps just as nvcc would, for the files that they make.
void replay_run(const struct replay *replay, struct worker *worker, size_t count,
                struct observation *observation);

static inline const struct nvcc_step *replay_step(const struct replay *replay, size_t index) {
    return &replay->plan.steps.items[replay->chain.items[index]];
}
