#include "autodd/testers/local/calibrate_residents.h"

#include "autodd/testers/local/clang_command.h"
#include "autodd/testers/local/guards.h"

// Until the levels are listed.
enum { RESIDENT_LEVEL = 1 };

static struct test for_residents(const struct test *test) {
    return (struct test){.candidate = test->candidate, .level = RESIDENT_LEVEL};
}

static bool build_library(struct oracle *oracle, struct worker *worker, const struct test *test) {
    struct test resident = for_residents(test);
    struct observation build = {0};
    bool is_built = build_altered(oracle, worker, &resident, (struct detour){0}, &build);
    observation_release(&build);
    return is_built;
}

bool calibrate_library(struct oracle *oracle, struct worker *worker, const struct test *test, bool lean) {
    if (!oracle->run.has_gate)
        return false;
    oracle->levels[RESIDENT_LEVEL] = (struct level){.rebuilt = true, .one_queue = true, .resident = true};
    if (!oracle->run.residents)
        program_start_residents(oracle, worker);
    if (!builds_plan_library(oracle, worker, lean))
        return false;
    struct strlist clang = {0};
    oracle->run.clang_builds_hosts =
        lean && clang_command_for_host(oracle, worker, test_file(test), WILD_VARIABLES, &clang);
    rebuild_set_host_compiler(oracle->run.library, &clang);
    strlist_release(&clang);
    return build_library(oracle, worker, test);
}

static bool shows_the_same(struct oracle *oracle, struct worker *worker, const struct test *test,
                           const struct run *first) {
    const char *tool = oracle->run.sanitizer_tool;
    struct run run = {0};
    struct strlist known = {0}, seen = {0};
    program_run(oracle, worker, test,
                (struct run_order){BUILD_ALTERED, tool, .seconds = first->observation.seconds}, &run);
    oracle->run.resident_seconds = run.observation.seconds;
    oracle->run.may_flood = run.faults.is_partial || run.log_bytes > FLOOD_BYTES * 3 / 4;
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
    bool is_same = has_library && shows_the_same(oracle, worker, &resident, first);
    // clang has other names for kernels in an unnamed namespace, for one.
    if (has_library && !is_same && oracle->run.clang_builds_hosts) {
        oracle->run.clang_builds_hosts = false;
        rebuild_set_host_compiler(oracle->run.library, &(struct strlist){0});
        is_same = build_library(oracle, worker, test) && shows_the_same(oracle, worker, &resident, first);
    }
    if (is_same && build_rename(worker, BUILD_ALTERED, BUILD_PLAIN))
        return RESIDENT_LEVEL;
    dismiss_residents(oracle);
    return 0;
}

void dismiss_residents(struct oracle *oracle) {
    residents_free(oracle->run.residents);
    oracle->run.residents = NULL;
}
