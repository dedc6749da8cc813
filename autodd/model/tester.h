// All that the search knows of testing. A tester is the first member of its implementation's own struct, and
// is called from one thread. Its clock is the search's, so a simulated one makes a search repeat exactly.
#pragma once

#include "autodd/model/candidate.h"

// A level is a way to test. Level 0 is the user's real command; later ones are shortcuts, each cheaper and
// fit for fewer programs.
enum { MAX_LEVELS = 5 };

// A test shows that the failure is there, and checks that the candidate is valid. Two workers may share that.
enum test_part { WHOLE_TEST, ONLY_FAILURE, ONLY_CHECKS };

struct test {
    const struct candidate *candidate;
    const struct strlist *flags; // in place of the command's removable flags, unless NULL
    int level;
    uint64_t rank; // in the queue for a GPU; lower goes first
    bool is_trial; // of a study, which may take longer than a test
    enum test_part part;
};

enum verdict {
    VERDICT_LOST,      // the failure is gone
    VERDICT_KEPT,      // it is there
    VERDICT_CUT_SHORT, // by a cancellation, an interrupt, or a fault of the tester's
};

// The part of a test that no worker need repeat for another with the same key.
struct warm_up {
    uint64_t key;                 // 0 if there is none
    double seconds, paid_seconds; // of CPU time: what it takes, and what this test has spent on it
};

typedef VEC(uint64_t) warm_up_keys;

// A zeroed one is empty.
struct outcome {
    enum verdict verdict;
    struct strbuf output;
    struct strbuf first_error; // the line of the output that best explains VERDICT_LOST, if any
    bool objected;             // a check refused the candidate, whether it fails or not
    double seconds, cpu_seconds;
    struct warm_up warm_up;
    bool broken; // the tester cannot go on, for this reason:
    struct error error;
};

static inline void outcome_release(struct outcome *outcome) {
    strbuf_release(&outcome->output);
    strbuf_release(&outcome->first_error);
}

struct tester;

// Other work that takes up a worker, on any thread.
typedef void tester_chore(void *context, struct tester *tester, int ticket);

struct tester {
    int workers; // how many tickets may be out
    int lanes;   // how many tests make headway at once
    int levels;
    double first_seconds;   // of a real test of the input
    double success_cost;    // a guess of how many times longer a test takes when the failure is kept
    bool has_bound;         // the failure is to pass a bound on time or memory
    bool has_checks;        // which take long enough to be worth a worker of their own
    bool reads_comments;    // a comment may change a verdict
    const char *shared_dir; // where tests see the files that we do; NULL if the usual temporary folder serves

    double (*now)(struct tester *tester);
    // These return a ticket, which is out until wait() has returned it. What the test points to must last
    // that long.
    int (*submit)(struct tester *tester, const struct test *test);
    int (*submit_chore)(struct tester *tester, tester_chore *chore, void *context);
    // For a chore: runs a test on its own worker, for its effects alone.
    void (*run_in_chore)(struct tester *tester, int ticket, const struct test *test);
    // The test may still come back with a verdict.
    void (*cancel)(struct tester *tester, int ticket);
    // Whether the test is only waiting for its turn on a GPU.
    bool (*is_queued)(struct tester *tester, int ticket);
    // Returns a finished ticket and fills in `outcome`, or -1 after `seconds` without one.
    int (*wait)(struct tester *tester, double seconds, struct outcome *outcome);

    // Once the real command has disagreed with a shortcut, while no ticket is out:
    // How often a candidate fails, if the failure now turns out to be flaky; otherwise 1. After that, there
    // is only level 0.
    double (*find_flakiness)(struct tester *tester, const struct candidate *candidate);
    // Whether the shortcuts could be made to catch what misled them. `sound` is confirmed.
    bool (*mend_shortcuts)(struct tester *tester, const struct candidate *sound);

    void (*free)(struct tester *tester); // while no ticket is out
};
