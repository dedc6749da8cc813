// The checks against undefined behaviour. Each runs the program once more in its own way, and lists what went
// wrong as symptoms. With --differs-from they run the reference build. Otherwise they run an altered one, in
// which a stray access that is kept does no harm, so that what it would hide shows.
#pragma once

#include "autodd/testers/local/program.h"

#define SYMPTOM_NO_END "it does not end"
#define SYMPTOM_OTHER_RESULT "it gives another result"
#define SYMPTOM_TROUBLE "compute-sanitizer fails"

// What the guards made of a text. A zeroed one is empty.
struct guard_runs {
    struct run runs[GUARD_COUNT];
    struct strlist symptoms[GUARD_COUNT];
    bool has_host_run; // whose symptoms are not listed yet
};

void guard_runs_release(struct guard_runs *runs);
const char *guard_name(enum guard guard);
// That of compute-sanitizer, with any options; or NULL.
const char *guard_tool(enum guard guard);

// These work on a text that is staged and built. `first` is the run that showed its failure, or the
// reference's.

// The run of GUARD_HOST, which needs nothing of the first and so may go beside it.
void guards_run_host_early(const struct oracle *oracle, struct worker *worker, const struct test *test,
                           struct guard_runs *runs);
// Applies a set of guards side by side, each to its end.
void guards_run(const struct oracle *oracle, struct worker *worker, const struct test *test, unsigned guards,
                const struct run *first, struct guard_runs *runs);
// Allows whatever more they find in this text, and returns whether there was any.
bool guards_widen_baselines(struct oracle *oracle, struct worker *worker, const struct test *test,
                            unsigned guards, const struct run *first);
// Applies those of the test's level, and adds any objection to `output`.
bool guards_pass(const struct oracle *oracle, struct worker *worker, const struct test *test,
                 const struct run *first, struct strbuf *output);
// Adds the faults of that run, other than the kept one.
void guards_list_strangers(const struct oracle *oracle, const struct test *test, const struct run *first,
                           struct strlist *symptoms);
// Saves the candidate for each of those that the input lacked.
void guards_note_strangers(const struct oracle *oracle, const struct test *test, const struct run *first);
