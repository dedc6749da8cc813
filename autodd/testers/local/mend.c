#include "autodd/testers/local/mend.h"

#include "autodd/testers/local/guards.h"
#include "common/base/alloc.h"

static bool add_guards(struct guard_set *guards, unsigned objectors) {
    bool lacked = objectors & ~guards->in_shortcut;
    guards->in_shortcut |= objectors;
    return lacked;
}

static bool add_validity_checks(struct oracle *oracle) {
    int objector = *oracle->validity.objected,
        most_spared = (int)COUNT_OF(oracle->validity.checks) - objector;
    bool mended = false;
    for (struct level *level = oracle->levels; level < oracle->levels + oracle->level_count; level++) {
        if (level->spared_checks > most_spared) {
            level->spared_checks = most_spared;
            mended = true;
        }
        if (level->hoists_includes && objector == 1) {
            level->hoists_includes = false;
            mended = true;
        }
    }
    return mended;
}

// What the guards find in a sound text is no edit's doing.
static bool widen_baselines(struct oracle *oracle, const struct candidate *sound, unsigned objectors) {
    struct worker *worker = oracle->workers;
    struct test test = {.candidate = sound};
    struct observation build = {0};
    struct run first = {0};
    bool widened = false;
    if (oracle_stage(oracle, worker, &test) && build_all(oracle, worker, &test, false, &build) < 0) {
        program_run(oracle, worker, &test, (struct run_order){.tool = oracle->run.sanitizer_tool}, &first);
        widened = guards_widen_baselines(oracle, worker, &test, objectors, &first);
    }
    run_release(&first);
    observation_release(&build);
    return widened;
}

// They stay in use for as long as they can, since they turn most candidates down for next to nothing.
static void doubt_residents(struct oracle *oracle, struct level *level, bool for_guards) {
    level->resident = !for_guards && !level->rechecked;
    level->rechecked = level->resident;
    oracle->levels[PROCESS_LEVEL] = (struct level){.rebuilt = true, .one_queue = true};
}

bool mend_shortcut(struct oracle *oracle, const struct candidate *sound) {
    struct guard_set *guards = &oracle->run.guards;
    unsigned objectors = guards->objected ? atomic_exchange(guards->objected, 0) : 0;
    number_map_release(&oracle->run.passed->members);
    unsigned partial = objectors & guards->partial;
    bool is_excused = partial && widen_baselines(oracle, oracle->run.input, partial);
    objectors &= is_excused ? ~partial : ~0U;
    bool has_more_guards = add_guards(guards, objectors);
    if (add_validity_checks(oracle) || has_more_guards || is_excused)
        return true;
    struct level *level = &oracle->levels[oracle->level_count - 1];
    if (!level->resident)
        return false;
    // The guards saw the input in residents, and may find more in a process of its own.
    if (!objectors || !widen_baselines(oracle, sound, objectors))
        doubt_residents(oracle, level, objectors);
    return true;
}
