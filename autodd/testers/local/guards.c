#include "autodd/testers/local/guards.h"

#include <signal.h>

#include "autodd/testers/local/detour.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// For a guard that has not been timed yet.
#define FIRST_SECONDS 15.0
// For one that only glances. A run gets several times as long as these.
#define GLANCE_SECONDS 0.75

void guard_set_release(struct guard_set *set) {
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++) {
        strlist_release(&set->baselines[guard].symptoms);
        free(set->baselines[guard].cause);
    }
    strlist_release(&set->first_symptoms);
    free(set->objected);
    free(set->glancing);
    *set = (struct guard_set){0};
}

void guard_runs_release(struct guard_runs *runs) {
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++) {
        run_release(&runs->runs[guard]);
        strlist_release(&runs->symptoms[guard]);
    }
    runs->has_host_run = false;
}

const char *guard_name(enum guard guard) {
    static const char *const names[GUARD_COUNT] = {
        [GUARD_UNSET] = "the check for unset memory",
        [GUARD_MEMCHECK] = "memcheck",
        [GUARD_RACECHECK] = "racecheck",
        [GUARD_INITCHECK] = "initcheck",
        [GUARD_REPEAT] = "a second run",
        [GUARD_HOST] = "the host compiler's sanitizers",
        [GUARD_UNFREED] = "memcheck with nothing freed",
        [GUARD_FALLING] = "memcheck with other values for the stray read",
        [GUARD_ZEROS] = "memcheck with zeros for the stray read",
        [GUARD_OWN_LINE] = "initcheck with the stray read in place",
    };
    return names[guard];
}

const char *guard_tool(enum guard guard) {
    return guard == GUARD_OWN_LINE            ? guard_name(GUARD_INITCHECK)
           : OTHER_VALUES_GUARDS >> guard & 1 ? guard_name(GUARD_MEMCHECK)
           : guard == GUARD_UNFREED           ? "memcheck --padding 65536"
           : SANITIZER_GUARDS >> guard & 1    ? guard_name(guard)
                                              : NULL;
}

static void add_once(struct strlist *symptoms, char *symptom) {
    if (strlist_contains(symptoms, symptom))
        free(symptom);
    else
        strlist_add_owned(symptoms, symptom);
}

void guards_list_strangers(const struct oracle *oracle, const struct test *test, const struct run *first,
                           struct strlist *symptoms) {
    for (size_t i = 0; i < first->faults.list.len; i++) {
        const struct fault *fault = &first->faults.list.items[i];
        if (!oracle->run.fault || !kept_fault_covers(oracle->run.fault, fault, test->candidate))
            add_once(symptoms, fault_describe(fault));
    }
}

void guards_note_strangers(const struct oracle *oracle, const struct test *test, const struct run *first) {
    const struct run_setup *setup = &oracle->run;
    for (size_t i = 0; i < first->faults.list.len; i++) {
        const struct fault *fault = &first->faults.list.items[i];
        if (!fault->frames.len || (setup->fault && kept_fault_covers(setup->fault, fault, test->candidate)))
            continue;
        char *symptom = fault_describe(fault),
             *failure = xformat("%s finds: %s", setup->sanitizer_tool, symptom);
        if (!strlist_contains(&setup->guards.first_symptoms, symptom))
            strays_note(oracle->strays, failure, test);
        free(failure);
        free(symptom);
    }
}

struct trial {
    const struct oracle *oracle;
    const struct test *test;
    const struct run *first;
    struct guard_runs *runs;
    struct detour detour; // of the altered build
    bool judges;          // the first objection ends the others
    enum guard guards[GUARD_COUNT];
    const char *objections[GUARD_COUNT];
};

static enum build build_for(const struct trial *trial, enum guard guard) {
    const struct oracle *oracle = trial->oracle;
    if (guard == GUARD_HOST)
        return BUILD_SANITIZED;
    if (oracle->spec.differs_from)
        return guard == GUARD_UNSET ? BUILD_ALTERED : BUILD_REFERENCE;
    return guard != GUARD_REPEAT && guard != GUARD_UNFREED && guard != GUARD_OWN_LINE && oracle->run.plain
               ? BUILD_ALTERED
               : BUILD_PLAIN;
}

// Where the failure itself is expected, but for a fault of the GPU's.
static bool gives_same_result(const struct trial *trial, enum guard guard, const char *tool) {
    const struct oracle *oracle = trial->oracle;
    const struct run *run = &trial->runs->runs[guard];
    if (oracle->spec.differs_from)
        return observation_succeeded(&run->observation) &&
               printouts_compare(&run->observation.printed, &trial->first->observation.printed,
                                 oracle->spec.tolerance, NULL) == PRINTOUTS_AGREE;
    if (guard == GUARD_REPEAT)
        return program_shows_failure(oracle, trial->test, tool, run);
    // The steps differ by name, and a flaky failure need not show.
    struct observation alone = run->observation;
    alone.steps = trial->first->observation.steps;
    return oracle->run.sanitizer_tool || oracle->rate < 1 ||
           signature_matches(&oracle->signature, &alone, false);
}

static void list_host_findings(const struct strbuf *output, struct strlist *symptoms) {
    for (struct line rest = {output->data, output->len}, line; line_next(&rest, &line);) {
        struct strbuf normal = {0};
        if (message_is_host_finding(line)) {
            message_normalize(line, &normal);
            add_once(symptoms, strbuf_detach(&normal));
        }
    }
}

static void list_symptoms(const struct trial *trial, enum guard guard, const char *tool) {
    const struct run *run = &trial->runs->runs[guard];
    struct strlist *symptoms = &trial->runs->symptoms[guard];
    if (guard == GUARD_HOST)
        list_host_findings(&run->observation.output, symptoms);
    else if (guard == GUARD_UNFREED)
        for (size_t i = 0; i < run->faults.list.len; i++)
            add_once(symptoms, fault_describe(&run->faults.list.items[i]));
    else if (guard != GUARD_REPEAT)
        guards_list_strangers(trial->oracle, trial->test, run, symptoms);
    if (run->faults.trouble)
        strlist_add(symptoms, SYMPTOM_TROUBLE);
    else if (!observation_finished(&run->observation) ||
             run->observation.status == 128 + SIGALRM) // the gate's
        strlist_add(symptoms, SYMPTOM_NO_END);
    else if (!gives_same_result(trial, guard, tool))
        strlist_add(symptoms, SYMPTOM_OTHER_RESULT);
}

static const char *first_new(const struct strlist *symptoms, const struct strlist *known) {
    for (size_t i = 0; i < symptoms->len; i++)
        if (!strlist_contains(known, symptoms->items[i]))
            return symptoms->items[i];
    return NULL;
}

static bool build_ready(const struct trial *trial, struct worker *worker, enum guard guard,
                        enum build build) {
    struct observation *messages = &trial->runs->runs[guard].observation;
    if (build == BUILD_SANITIZED ? build_one(trial->oracle, worker, trial->test, build, messages)
                                 : build_altered(trial->oracle, worker, trial->test, trial->detour, messages))
        return true;
    strlist_add(&trial->runs->symptoms[guard], SYMPTOM_NO_END);
    return false;
}

static bool apply_guard(void *context, struct worker *helper, size_t part) {
    struct trial *trial = context;
    const struct run_setup *setup = &trial->oracle->run;
    enum guard guard = trial->guards[part];
    const struct guard_baseline *baseline = &setup->guards.baselines[guard];
    const struct strlist *symptoms = &trial->runs->symptoms[guard];
    struct run_order order = {
        .build = build_for(trial, guard),
        .tool = guard == GUARD_REPEAT ? setup->sanitizer_tool : guard_tool(guard),
        .seconds = *setup->guards.glancing >> guard & 1 ? GLANCE_SECONDS
                   : baseline->seconds                  ? baseline->seconds
                                                        : FIRST_SECONDS,
        .frees_nothing = guard == GUARD_UNFREED,
        .is_guard = guard != GUARD_REPEAT,
        .may_be_cut = strlist_contains(&baseline->symptoms, SYMPTOM_NO_END),
    };
    bool has_own_build = guard == GUARD_HOST || guard == GUARD_UNSET;
    if (guard == GUARD_HOST && trial->runs->has_host_run) {
        list_symptoms(trial, guard, order.tool);
    } else if (!symptoms->len && (!has_own_build || build_ready(trial, helper, guard, order.build))) {
        program_run(trial->oracle, helper, trial->test, order, &trial->runs->runs[guard]);
        list_symptoms(trial, guard, order.tool);
    }
    if (!trial->judges || worker_stopped(helper))
        return true;
    if (order.may_be_cut && strlist_contains(symptoms, SYMPTOM_NO_END)) // nor would the next candidate's end
        *setup->guards.glancing |= 1U << guard;
    trial->objections[guard] = first_new(symptoms, &baseline->symptoms);
    if (!trial->objections[guard] && baseline->cause && !strlist_contains(symptoms, baseline->cause))
        trial->objections[guard] = "what it found in the input is gone";
    return !trial->objections[guard];
}

static bool apply_side_by_side(struct trial *trial, struct worker *worker, unsigned guards) {
    size_t count = 0;
    int altered = 0; // 1 once it is built, and -1 if it cannot be
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++) {
        if (!(guards >> guard & 1))
            continue;
        trial->guards[count++] = guard;
        if (!(SANITIZER_GUARDS >> guard & 1) || build_for(trial, guard) != BUILD_ALTERED)
            continue;
        if (!altered)
            altered = build_ready(trial, worker, guard, BUILD_ALTERED) ? 1 : -1;
        else if (altered < 0)
            strlist_add(&trial->runs->symptoms[guard], SYMPTOM_NO_END);
    }
    return !count || worker_share_out(worker, count, apply_guard, trial);
}

// There is one altered build at a time.
static void hold_trial(struct trial *trial, struct worker *worker, unsigned guards) {
    const struct run_setup *setup = &trial->oracle->run;
    const struct fault *kept =
        setup->fault ? kept_fault_find(setup->fault, &trial->first->faults, trial->test->candidate) : NULL;
    static const unsigned rounds[] = {[DETOUR_RISING] = ~(unsigned)OTHER_VALUES_GUARDS,
                                      [DETOUR_FALLING] = 1U << GUARD_FALLING,
                                      [DETOUR_ZEROS] = 1U << GUARD_ZEROS};
    for (enum detour_values values = 0; values < COUNT_OF(rounds); values++) {
        trial->detour = (struct detour){detour_can_avoid(kept) ? kept : NULL, values};
        if (!apply_side_by_side(trial, worker, guards & rounds[values]))
            break;
    }
}

void guards_run_host_early(const struct oracle *oracle, struct worker *worker, const struct test *test,
                           struct guard_runs *runs) {
    struct observation build = {0};
    if (build_one(oracle, worker, test, BUILD_SANITIZED, &build) && oracle->run.has_gate) {
        program_run(oracle, worker, test, (struct run_order){BUILD_SANITIZED, .seconds = FIRST_SECONDS},
                    &runs->runs[GUARD_HOST]);
        runs->has_host_run = true;
    }
    observation_release(&build);
}

void guards_run(const struct oracle *oracle, struct worker *worker, const struct test *test, unsigned guards,
                const struct run *first, struct guard_runs *runs) {
    hold_trial(&(struct trial){oracle, test, first, runs, .judges = false}, worker, guards);
}

bool guards_widen_baselines(struct oracle *oracle, struct worker *worker, const struct test *test,
                            unsigned guards, const struct run *first) {
    struct guard_runs runs = {0};
    bool widened = false;
    guards_run(oracle, worker, test, guards, first, &runs);
    for (enum guard guard = 0; guard < GUARD_COUNT && !worker_stopped(worker); guard++) {
        struct strlist *known = &oracle->run.guards.baselines[guard].symptoms;
        for (const char *symptom; (symptom = first_new(&runs.symptoms[guard], known)); widened = true)
            strlist_add(known, symptom);
    }
    oracle->run.guards.partial &= ~guards;
    guard_runs_release(&runs);
    return widened;
}

static bool first_run_passes(const struct oracle *oracle, const struct test *test, const struct run *first,
                             struct strbuf *output) {
    struct strlist symptoms = {0};
    guards_list_strangers(oracle, test, first, &symptoms);
    const char *objection = first_new(&symptoms, &oracle->run.guards.first_symptoms);
    if (objection)
        strbuf_addf(output, OBJECTION "%s finds more: %s\n", oracle->run.sanitizer_tool, objection);
    strlist_release(&symptoms);
    return !objection;
}

bool guards_pass(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 const struct run *first, struct strbuf *output) {
    const struct guard_set *set = &oracle->run.guards;
    unsigned guards = oracle->levels[test->level].fewer_guards ? set->in_shortcut : set->usable;
    if (!first_run_passes(oracle, test, first, output))
        return false;
    // racecheck is the slowest by far, and watches only shared memory.
    if (!set->baselines[GUARD_RACECHECK].cause && !build_may_share_memory(oracle, worker, test))
        guards &= ~(1U << GUARD_RACECHECK);
    struct guard_runs runs = {0};
    struct trial trial = {oracle, test, first, &runs, .judges = true};
    hold_trial(&trial, worker, guards);
    bool passes = !worker_stopped(worker);
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++) {
        if (trial.objections[guard]) {
            *set->objected |= (unsigned)!test->level << guard;
            strbuf_addf(output, OBJECTION "under %s, %s\n", guard_name(guard), trial.objections[guard]);
            passes = false;
        }
    }
    guard_runs_release(&runs);
    return passes;
}
