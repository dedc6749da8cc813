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

// What the replays of one command share.
struct replay_caches {
    char *preludes[PRELUDE_COUNT];
    struct head_cache *heads;
    struct front_ends *front_ends; // NULL unless they are paused
};

// Their files go in `dir`. Front ends are paused only if they `may_pause`. Release them either way.
bool replay_caches_init(struct replay_caches *caches, const char *dir, int workers, bool may_pause,
                        struct error *error);
void replay_caches_release(struct replay_caches *caches);

struct replay {
    struct nvcc_plan plan;
    VEC(size_t) chain; // indices of the steps to run; empty when there is no replay
    const char *file;
    struct replay_caches caches; // borrowed; without heads unless only the first step reads the source
    struct back_ends *back_ends; // NULL unless the chain ends with steps that read only what cicc made
    size_t front_steps;          // of the chain, before those
};

// Asks nvcc for its plan, which suits every worker. There is no chain yet. Release the replay either way.
bool replay_init(struct replay *replay, const struct command *command, const char *file,
                 const struct worker *worker, struct replay_caches caches);
// These choose the chain that leads to a step, if the plan has it.
void replay_aim_at(struct replay *replay, struct step_name target);
void replay_aim_at_last(struct replay *replay, enum nvcc_step_kind kind);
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
