#include "autodd/testers/local/local.h"

#include <pthread.h>

#include "autodd/testers/local/calibrate_rate.h"
#include "autodd/testers/local/mend.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/str.h"

// A test that keeps a hang takes its whole bound.
#define HANG_SUCCESS_COST 10

enum { NANOSECONDS = 1000000000 };

struct slot {
    struct local *local;
    bool taken, done;
    struct test test;
    tester_chore *chore; // or else the test
    void *context;
    struct outcome outcome;
    pthread_t thread;
};

struct local {
    struct tester tester;
    struct oracle *oracle;
    struct slot *slots;   // by ticket, like the oracle's workers
    pthread_mutex_t lock; // guards slot.done
    pthread_cond_t finished;
};

static struct local *local_of(struct tester *tester) {
    return (struct local *)tester;
}

static struct worker *worker_of(struct tester *tester, int ticket) {
    return &local_of(tester)->oracle->workers[ticket];
}

static void find_first_error(struct outcome *outcome) {
    struct line found = {"", 0};
    bool is_error = false;
    for (struct line rest = {outcome->output.data, outcome->output.len}, line; line_next(&rest, &line);) {
        if (bytes_start_with(line.text, line.len, OBJECTION)) {
            found = (struct line){line.text + strlen(OBJECTION), line.len - strlen(OBJECTION)};
            outcome->objected = true;
            break;
        }
        enum message_rank rank = is_error ? MESSAGE_NOISE : message_rank(line);
        if (rank == MESSAGE_ERROR || (rank >= MESSAGE_BARE_CRASH && !found.len))
            found = line;
        is_error |= rank == MESSAGE_ERROR;
    }
    strbuf_add(&outcome->first_error, found.text, found.len);
}

static void *run_slot(void *context) {
    struct slot *slot = context;
    struct local *local = slot->local;
    struct outcome *outcome = &slot->outcome;
    int ticket = (int)(slot - local->slots);
    struct worker *worker = worker_of(&local->tester, ticket);
    double start = clock_seconds(), cpu_before = worker->cpu_seconds;
    worker->warm_up = (struct warm_up){0};
    if (slot->chore)
        slot->chore(slot->context, &local->tester, ticket);
    else
        outcome->verdict = oracle_test(local->oracle, worker, &slot->test, &outcome->output);
    outcome->seconds = clock_seconds() - start;
    if (outcome->verdict == VERDICT_LOST)
        find_first_error(outcome);
    outcome->cpu_seconds = worker->cpu_seconds - cpu_before;
    outcome->warm_up = worker->warm_up;
    outcome->broken = worker->broken;
    outcome->error = worker->error;
    pthread_mutex_lock(&local->lock);
    slot->done = true;
    pthread_cond_signal(&local->finished);
    pthread_mutex_unlock(&local->lock);
    return NULL;
}

static int start(struct local *local, struct slot work) {
    int ticket = 0;
    while (local->slots[ticket].taken)
        ticket++;
    struct slot *slot = &local->slots[ticket];
    *slot = work;
    slot->local = local;
    slot->taken = true;
    worker_of(&local->tester, ticket)->cancelled = false;
    if (pthread_create(&slot->thread, NULL, run_slot, slot) != 0) {
        slot->thread = pthread_self();
        run_slot(slot);
    }
    return ticket;
}

static int submit(struct tester *tester, const struct test *test) {
    return start(local_of(tester), (struct slot){.test = *test});
}

static int submit_chore(struct tester *tester, tester_chore *chore, void *context) {
    return start(local_of(tester), (struct slot){.chore = chore, .context = context});
}

static void run_in_chore(struct tester *tester, int ticket, const struct test *test) {
    oracle_sample(local_of(tester)->oracle, worker_of(tester, ticket), test);
}

static void cancel(struct tester *tester, int ticket) {
    worker_of(tester, ticket)->cancelled = true;
}

static bool is_queued(struct tester *tester, int ticket) {
    return worker_of(tester, ticket)->queued;
}

static int find_done(const struct local *local) {
    for (int ticket = 0; ticket < local->tester.workers; ticket++)
        if (local->slots[ticket].done)
            return ticket;
    return -1;
}

static int wait_for_one(struct tester *tester, double seconds, struct outcome *outcome) {
    struct local *local = local_of(tester);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * NANOSECONDS);
    until = (struct timespec){until.tv_sec + nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
    pthread_mutex_lock(&local->lock);
    if (seconds > 0 && find_done(local) < 0)
        pthread_cond_timedwait(&local->finished, &local->lock, &until);
    int ticket = find_done(local);
    pthread_mutex_unlock(&local->lock);
    if (ticket < 0)
        return -1;
    struct slot *slot = &local->slots[ticket];
    if (!pthread_equal(slot->thread, pthread_self()))
        pthread_join(slot->thread, NULL);
    *outcome = slot->outcome;
    *slot = (struct slot){0};
    worker_of(tester, ticket)->cancelled = false; // the oracle is also used directly
    return ticket;
}

static double now(struct tester *tester) {
    (void)tester;
    return clock_seconds();
}

static double find_flakiness(struct tester *tester, const struct candidate *candidate) {
    struct oracle *oracle = local_of(tester)->oracle;
    return oracle_find_flakiness(oracle, candidate, oracle_count_failures, oracle);
}

static bool mend_shortcuts(struct tester *tester, const struct candidate *sound) {
    return mend_shortcut(local_of(tester)->oracle, sound);
}

static void free_local(struct tester *tester) {
    struct local *local = local_of(tester);
    pthread_cond_destroy(&local->finished);
    pthread_mutex_destroy(&local->lock);
    free(local->slots);
    free(local);
}

// Only a command that is no compiler can take offence at a comment.
static bool reads_comments(const struct oracle *oracle) {
    return oracle->command.kind == COMMAND_SCRIPT || oracle->command.kind == COMMAND_OTHER ||
           oracle->signature.pattern || oracle->spec.valid_with;
}

void local_describe_tests(const struct oracle *oracle, struct tester *tester) {
    tester->levels = oracle->level_count;
    tester->first_seconds = oracle->first_seconds;
    tester->success_cost = oracle->signature.kind == SIGNATURE_HANG ? HANG_SUCCESS_COST : 1;
    tester->has_bound = oracle->signature.bound > 0;
    tester->has_checks = oracle->validity.checks[0].words.len && !oracle->spec.run;
    tester->reads_comments = reads_comments(oracle);
}

struct tester *local_tester_create(struct oracle *oracle) {
    struct local *local = xcalloc(1, sizeof *local);
    local->tester = (struct tester){
        .workers = oracle->worker_count,
        .lanes = oracle_lanes(oracle),
        .now = now,
        .submit = submit,
        .submit_chore = submit_chore,
        .run_in_chore = run_in_chore,
        .cancel = cancel,
        .is_queued = is_queued,
        .wait = wait_for_one,
        .find_flakiness = find_flakiness,
        .mend_shortcuts = mend_shortcuts,
        .free = free_local,
    };
    local_describe_tests(oracle, &local->tester);
    local->oracle = oracle;
    local->slots = xcalloc((size_t)oracle->worker_count, sizeof *local->slots);
    pthread_mutex_init(&local->lock, NULL);
    pthread_cond_init(&local->finished, NULL);
    return &local->tester;
}
