#include "autodd/testers/local/calibrate_residents.h"

#include "autodd/testers/local/guards.h"

// Until the levels are listed.
enum { RESIDENT_LEVEL = 1 };

static struct test for_residents(const struct test *test) {
    return (struct test){.candidate = test->candidate, .level = RESIDENT_LEVEL};
}

bool calibrate_library(struct oracle *oracle, struct worker *worker, const struct test *test, bool lean) {
    if (!oracle->run.has_gate)
        return false;
    oracle->levels[RESIDENT_LEVEL] = (struct level){.rebuilt = true, .one_queue = true, .resident = true};
    if (!oracle->run.residents)
        program_start_residents(oracle, worker);
    struct test resident = for_residents(test);
    struct observation build = {0};
    bool is_built =
        builds_plan_library(oracle, worker, lean) && build_altered(oracle, worker, &resident, NULL, &build);
    observation_release(&build);
    return is_built;
}

static bool shows_the_same(struct oracle *oracle, struct worker *worker, const struct test *test,
                           const struct run *first) {
    const char *tool = oracle->run.sanitizer_tool;
    struct run run = {0};
    struct strlist known = {0}, seen = {0};
    program_run(oracle, worker, test,
                (struct run_order){BUILD_ALTERED, tool, first->observation.seconds, false}, &run);
    bool is_same = program_shows_failure(oracle, test, tool, &run);
    guards_list_strangers(oracle, test, first, &known);
    guards_list_strangers(oracle, test, &run, &seen);
    for (size_t i = 0; i < seen.len; i++)
        is_same &= strlist_contains(&known, seen.items[i]);
    strlist_release(&seen);
    strlist_release(&known);
    run_release(&run);
    return is_same;
}

int calibrate_residents(struct oracle *oracle, struct worker *worker, const struct test *test,
                        bool has_library, const struct run *first) {
    struct test resident = for_residents(test);
    // Nothing has altered that build yet.
    if (has_library && shows_the_same(oracle, worker, &resident, first) &&
        build_rename(worker, BUILD_ALTERED, BUILD_PLAIN))
        return RESIDENT_LEVEL;
    dismiss_residents(oracle);
    return 0;
}

void dismiss_residents(struct oracle *oracle) {
    residents_free(oracle->run.residents);
    oracle->run.residents = NULL;
}
