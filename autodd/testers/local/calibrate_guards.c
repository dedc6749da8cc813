#include "autodd/testers/local/calibrate_guards.h"

#include "autodd/testers/local/detour.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

#define SLOW_SECONDS 3.0
#define SLOW_FACTOR 2

static unsigned possible_guards(const struct oracle *oracle, const struct test *test,
                                const struct run *first) {
    const struct run_setup *setup = &oracle->run;
    unsigned guards = 1U << GUARD_REPEAT;
    if (oracle->spec.no_guards)
        return guards;
    guards |= 1U << GUARD_HOST | (setup->sanitizer_path ? SANITIZER_GUARDS : 0);
    // An overrun may land in a neighbour that was freed.
    if (!setup->fault || !kept_fault_is_after_free(setup->fault))
        guards &= ~(1U << GUARD_UNFREED);
    const struct fault *kept =
        setup->fault ? kept_fault_find(setup->fault, &first->faults, test->candidate) : NULL;
    if (!setup->plain || !kept || !detour_can_avoid(kept) || detour_realigns(kept) ||
        strstr(kept->what, " write"))
        guards &= ~(OTHER_VALUES_GUARDS | 1U << GUARD_OWN_LINE);
    else if (kept->address < ADDRESS_FREED || kept->address >= ADDRESS_FAR) // the hardware would end the run
        guards &= ~(1U << GUARD_OWN_LINE);
    if (oracle->spec.differs_from)
        return guards | (setup->reference && setup->gpus->names.len ? 1U << GUARD_UNSET : 0);
    // Otherwise the tools run the poisoned build, and without them that runs alone.
    guards |= setup->plain && setup->gpus->names.len && !setup->sanitizer_path ? 1U << GUARD_UNSET : 0;
    // The failure's own tool has seen all that it can, unless the fault ended the run.
    for (enum guard guard = GUARD_RACECHECK; setup->sanitizer_tool && guard <= GUARD_INITCHECK; guard++)
        guards &= str_equal(setup->sanitizer_tool, guard_name(guard)) ? ~(1U << guard) : ~0U;
    return first->faults.trouble ? guards & ~SANITIZER_GUARDS : guards;
}

static bool has_symptom(const struct guard_runs *runs, enum guard guard, const char *symptom) {
    return strlist_contains(&runs->symptoms[guard], symptom);
}

static bool has_findings(const struct guard_runs *runs, enum guard guard) {
    const struct strlist *symptoms = &runs->symptoms[guard];
    return symptoms->len > (size_t)(has_symptom(runs, guard, SYMPTOM_NO_END) ||
                                    has_symptom(runs, guard, SYMPTOM_TROUBLE) ||
                                    has_symptom(runs, guard, SYMPTOM_OTHER_RESULT));
}

// Kernels may load what they then mask out, which only the milder poison lets pass.
static bool may_have_trapped(const struct oracle *oracle, const struct guard_runs *runs) {
    if (oracle->run.guards.usable >> GUARD_UNSET & 1)
        return runs->symptoms[GUARD_UNSET].len;
    const struct faults *faults = &runs->runs[GUARD_MEMCHECK].faults;
    for (size_t i = 0; !oracle->spec.differs_from && i < faults->list.len; i++)
        if (strstr(faults->list.items[i].what, "trap"))
            return true;
    return false;
}

static void leave_out(struct oracle *oracle, enum guard guard, const struct guard_runs *runs,
                      struct findings *findings) {
    const char *trouble = runs->runs[guard].faults.trouble;
    oracle->run.guards.usable &= ~(1U << guard);
    strlist_add_owned(
        &findings->notes,
        trouble ? xformat("%s cannot run the input, so tests go without that guard: %s", guard_name(guard),
                          trouble)
                : xformat("the %s does not work the same under %s, so tests go without that guard",
                          oracle->spec.differs_from ? "reference build" : "input", guard_name(guard)));
}

// These tools can take minutes on what memcheck runs in a second. A reference must be seen whole, and without
// shortcuts nothing would complete a baseline later; see mend.c.
static unsigned guards_not_awaited(const struct oracle *oracle) {
    return oracle->spec.differs_from || oracle->spec.no_shortcuts
               ? 0
               : 1U << GUARD_RACECHECK | 1U << GUARD_INITCHECK | 1U << GUARD_OWN_LINE;
}

static void note_partial(struct oracle *oracle, enum guard guard, struct findings *findings) {
    oracle->run.guards.partial |= 1U << guard;
    strlist_add_owned(
        &findings->notes,
        xformat("%s is slow on the input, so it checks only what is to be saved", guard_name(guard)));
}

// A guard that cannot run even the input is none. One that objects to a reference is news for the user.
static enum calibration judge_guard(struct oracle *oracle, enum guard guard, struct guard_runs *runs,
                                    struct findings *findings) {
    const struct run *run = &runs->runs[guard];
    bool differs = oracle->spec.differs_from, has_any = runs->symptoms[guard].len;
    bool has_no_end = has_symptom(runs, guard, SYMPTOM_NO_END),
         is_partial =
             has_no_end && guards_not_awaited(oracle) >> guard & 1 && run->observation.seconds > SLOW_SECONDS,
         cannot_run = has_symptom(runs, guard, SYMPTOM_TROUBLE) || (has_no_end && !is_partial);
    if (differs && has_any && guard == GUARD_REPEAT)
        error_set(&findings->error, "the reference build prints something else each time it runs");
    else if (differs && has_findings(runs, guard) && !run->faults.trouble &&
             (guard == GUARD_HOST || faults_are_the_devices(&run->faults)))
        error_set(&findings->error,
                  "the reference build has undefined behaviour, by %s; fix that, or reduce it with --run",
                  guard_name(guard));
    else if (guard != GUARD_REPEAT &&
             (cannot_run || (differs && has_symptom(runs, guard, SYMPTOM_OTHER_RESULT))))
        return leave_out(oracle, guard, runs, findings), CALIBRATED;
    else {
        struct guard_baseline *baseline = &oracle->run.guards.baselines[guard];
        if (is_partial)
            note_partial(oracle, guard, findings);
        else
            baseline->seconds = run->observation.seconds;
        strlist_add_all(&baseline->symptoms, &runs->symptoms[guard]);
        if (!oracle->run.fault && faults_are_the_devices(&run->faults))
            baseline->cause = fault_describe(&vec_last(&run->faults.list));
        if (baseline->cause)
            strlist_add_owned(&findings->notes,
                              xformat("%s finds this in the input, and the result keeps it: %s",
                                      guard_name(guard), baseline->cause));
        return CALIBRATED;
    }
    return CALIBRATION_NO_FAILURE;
}

// Deleting code trips these so often that waiting for a rollback would cost more than they do.
static unsigned guards_for_shortcut(const struct oracle *oracle, const struct run *first) {
    unsigned guards = 1U << GUARD_UNSET | 1U << GUARD_MEMCHECK | 1U << GUARD_RACECHECK;
    if (oracle->spec.differs_from)
        return guards;
    bool is_the_hosts = !oracle->run.gpus->names.len || first->observation.end == PROCESS_SIGNALED;
    return guards | SANITIZER_GUARDS | (is_the_hosts ? 1U << GUARD_HOST : 0);
}

// As racecheck is on a benchmark's many launches. They wait for the confirmations, until one objects.
static unsigned slow_guards(const struct guard_set *set, const struct run *first) {
    unsigned slow = set->partial;
    for (enum guard guard = 0; guard < GUARD_COUNT; guard++)
        slow |= (unsigned)(set->baselines[guard].seconds >
                           SLOW_SECONDS + SLOW_FACTOR * first->observation.seconds)
                << guard;
    return slow;
}

enum calibration calibrate_guards(struct oracle *oracle, struct worker *worker, const struct test *test,
                                  const struct run *first, struct guard_runs *runs, struct strbuf *output,
                                  struct findings *findings) {
    struct run_setup *setup = &oracle->run;
    struct guard_set *set = &setup->guards;
    bool differs = oracle->spec.differs_from;
    set->objected = xcalloc(1, sizeof *set->objected);
    set->glancing = xcalloc(1, sizeof *set->glancing);
    set->usable = possible_guards(oracle, test, first);
    guards_list_strangers(oracle, test, first, &set->first_symptoms);
    setup->shares_gpus = setup->has_gate && !differs && !oracle->spec.no_shortcuts;
    setup->poison = POISON_TRAP;
    *set->glancing = guards_not_awaited(oracle);
    guards_run(oracle, worker, test, set->usable, first, runs);
    if (may_have_trapped(oracle, runs)) {
        setup->poison = POISON_FILL;
        guard_runs_release(runs);
        guards_run(oracle, worker, test, set->usable, first, runs);
    }
    *set->glancing = 0;
    enum calibration outcome = CALIBRATED;
    setup->is_steady = setup->gpus->names.len && !runs->symptoms[GUARD_REPEAT].len;
    for (enum guard guard = 0; outcome == CALIBRATED && guard < GUARD_COUNT; guard++) {
        const struct strbuf *printed = &runs->runs[guard].observation.output;
        if (set->usable >> guard & 1 && (outcome = judge_guard(oracle, guard, runs, findings)))
            strbuf_add(output, strbuf_text(printed), printed->len);
        if (set->baselines[guard].cause) // the passes take their clues from the output
            strbuf_addf(output, "--- %s finds: %s\n", guard_name(guard), set->baselines[guard].cause);
        setup->is_steady &= !has_symptom(runs, guard, SYMPTOM_OTHER_RESULT);
    }
    setup->shares_gpus &= setup->is_steady;
    set->usable &= differs ? ~0U : ~(1U << GUARD_REPEAT);
    set->in_shortcut = set->usable & ((guards_for_shortcut(oracle, first) & ~slow_guards(set, first)) |
                                      oracle->spec.known.guards);
    if (setup->gpus->names.len && !setup->sanitizer_path && !oracle->spec.no_guards)
        strlist_add(&findings->notes, "compute-sanitizer is missing, so device code goes without its guards");
    return outcome;
}
