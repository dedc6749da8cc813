#include "autodd/testers/simulated/simulated.h"

#include <math.h>
#include <sys/resource.h>

#include "autodd/testers/simulated/records.h"
#include "common/base/alloc.h"
#include "common/base/number_map.h"

// For what the children of a test leave uncounted, such as starting them.
#define LEAST_SECONDS 0.001

// Many tests are cancelled, and real ones are dear. So one is judged only when it would be the next to end,
// if it took as long as the quickest of this many before it at its level. One that was quicker still may come
// back late.
enum { RECENT_TESTS = 12 };

struct slot {
    bool taken, judged;
    struct test test;
    double started, due;
    struct outcome outcome;
};

// A warm-up, which the workers share.
struct warmth {
    uint64_t key;
    double ready, last_use;
};

struct simulated {
    struct tester tester;
    struct simulation simulation;
    struct slot *slots; // by ticket
    VEC(struct warmth) warmths;
    int kept_warm_ups; // see struct virtual_clock
    double now;
    struct tester *real; // may be NULL
    double even_seconds; // likewise
    const char *records; // likewise
    uint64_t mendings;
    struct {
        double seconds[RECENT_TESTS];
        size_t count;
    } recent[MAX_LEVELS];
};

static struct simulated *simulated_of(struct tester *tester) {
    return (struct simulated *)tester;
}

static int take_slot(struct simulated *simulated, struct slot slot) {
    int ticket = 0;
    while (simulated->slots[ticket].taken)
        ticket++;
    slot.taken = true;
    slot.started = slot.due = simulated->now;
    simulated->slots[ticket] = slot;
    return ticket;
}

static struct warmth *find_warmth(const struct simulated *simulated, uint64_t key) {
    for (size_t i = 0; i < simulated->warmths.len; i++)
        if (simulated->warmths.items[i].key == key)
            return &simulated->warmths.items[i];
    return NULL;
}

static void forget_warmth(struct simulated *simulated, struct warmth *warmth) {
    *warmth = vec_last(&simulated->warmths);
    simulated->warmths.len--;
}

static void forget_oldest_warmths(struct simulated *simulated) {
    while (simulated->warmths.len > (size_t)simulated->kept_warm_ups) {
        struct warmth *oldest = simulated->warmths.items;
        for (size_t i = 1; i < simulated->warmths.len; i++)
            oldest = simulated->warmths.items[i].last_use < oldest->last_use ? &simulated->warmths.items[i]
                                                                             : oldest;
        forget_warmth(simulated, oldest);
    }
}

// The first test to want a warm-up does it, and the others wait for what is left of it.
static double wait_for_warm_up(struct simulated *simulated, const struct warm_up *warm_up, double started) {
    if (!warm_up->key)
        return 0;
    if (!find_warmth(simulated, warm_up->key))
        vec_push(&simulated->warmths, (struct warmth){warm_up->key, .ready = INFINITY});
    struct warmth *warmth = find_warmth(simulated, warm_up->key);
    *warmth = (struct warmth){warmth->key, fmin(warmth->ready, started + warm_up->seconds), simulated->now};
    double seconds = fmax(warmth->ready - started, 0);
    forget_oldest_warmths(simulated);
    return seconds;
}

// It goes on only while some test waits for it.
static void leave_warm_up(struct simulated *simulated, const struct slot *leaving) {
    struct warmth *warmth = find_warmth(simulated, leaving->outcome.warm_up.key);
    bool is_lost = warmth && warmth->ready > simulated->now;
    for (const struct slot *slot = simulated->slots; slot < simulated->slots + simulated->tester.workers;
         slot++)
        is_lost = is_lost && (slot == leaving || slot->due <= simulated->now ||
                              slot->outcome.warm_up.key != warmth->key);
    if (is_lost)
        forget_warmth(simulated, warmth);
}

// What the worker that plays them all has spent on warming up does not count.
static struct outcome judge(struct simulated *simulated, const struct test *test, double started) {
    struct outcome outcome = {0};
    simulated->simulation.judge(simulated->simulation.context, test, &outcome);
    const struct warm_up *warm_up = &outcome.warm_up;
    outcome.seconds += wait_for_warm_up(simulated, warm_up, started) - warm_up->paid_seconds;
    // A guard may refuse a text unrun, but a quick run may show no CPU time either.
    bool is_unrun = outcome.objected && !outcome.cpu_seconds && !warm_up->key;
    if (simulated->even_seconds && !is_unrun)
        outcome.seconds = simulated->even_seconds;
    return outcome;
}

static int submit(struct tester *tester, const struct test *test) {
    return take_slot(simulated_of(tester), (struct slot){.test = *test});
}

// Until it is judged, the soonest that it is taken to end.
static double due_time(const struct simulated *simulated, const struct slot *slot) {
    size_t count = simulated->real ? simulated->recent[slot->test.level].count : 0;
    if (slot->judged || !count)
        return slot->due;
    double least = INFINITY;
    for (size_t i = 0; i < count && i < RECENT_TESTS; i++)
        least = fmin(least, simulated->recent[slot->test.level].seconds[i]);
    return slot->started + least;
}

static void judge_slot(struct simulated *simulated, struct slot *slot) {
    int level = slot->test.level;
    slot->judged = true;
    slot->outcome = judge(simulated, &slot->test, slot->started);
    slot->due = slot->started + slot->outcome.seconds;
    simulated->recent[level].seconds[simulated->recent[level].count++ % RECENT_TESTS] = slot->outcome.seconds;
}

static double cpu_seconds_of_children(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

static void prolong(struct slot *slot, double seconds) {
    slot->due += seconds;
    slot->outcome.seconds += seconds;
}

static int submit_chore(struct tester *tester, tester_chore *chore, void *context) {
    struct simulated *simulated = simulated_of(tester);
    int ticket = take_slot(simulated, (struct slot){.judged = true});
    double before = cpu_seconds_of_children();
    chore(context, tester, ticket);
    struct slot *slot = &simulated->slots[ticket];
    prolong(slot, simulated->even_seconds ? fmax(simulated->even_seconds - slot->outcome.seconds, 0)
                                          : cpu_seconds_of_children() - before);
    return ticket;
}

static void run_in_chore(struct tester *tester, int ticket, const struct test *test) {
    struct slot *slot = &simulated_of(tester)->slots[ticket];
    struct outcome outcome = judge(simulated_of(tester), test, slot->due);
    prolong(slot, outcome.seconds);
    outcome_release(&outcome);
}

static void cancel(struct tester *tester, int ticket) {
    struct simulated *simulated = simulated_of(tester);
    struct slot *slot = &simulated->slots[ticket];
    if (slot->judged && slot->due <= simulated->now)
        return;
    leave_warm_up(simulated, slot);
    outcome_release(&slot->outcome);
    slot->outcome.verdict = VERDICT_CUT_SHORT;
    slot->outcome.seconds = simulated->now - slot->started;
    slot->judged = true;
    slot->due = simulated->now;
}

static bool is_queued(struct tester *tester, int ticket) {
    (void)tester, (void)ticket;
    return false;
}

static struct slot *first_due(const struct simulated *simulated) {
    struct slot *first = NULL;
    for (struct slot *slot = simulated->slots; slot < simulated->slots + simulated->tester.workers; slot++)
        if (slot->taken && (!first || due_time(simulated, slot) < due_time(simulated, first)))
            first = slot;
    return first;
}

static int wait_for_one(struct tester *tester, double seconds, struct outcome *outcome) {
    struct simulated *simulated = simulated_of(tester);
    struct slot *first;
    while ((first = first_due(simulated)) && !first->judged &&
           (seconds > 0 || due_time(simulated, first) <= simulated->now))
        judge_slot(simulated, first);
    if (!first || due_time(simulated, first) > simulated->now + seconds) {
        simulated->now += seconds;
        return -1;
    }
    simulated->now = first->due > simulated->now ? first->due : simulated->now;
    first->taken = false;
    *outcome = first->outcome;
    return (int)(first - simulated->slots);
}

static double now(struct tester *tester) {
    return simulated_of(tester)->now;
}

static double find_flakiness(struct tester *tester, const struct candidate *candidate) {
    (void)tester, (void)candidate;
    return 1;
}

static bool mend_shortcuts(struct tester *tester, const struct candidate *sound) {
    struct tester *real = simulated_of(tester)->real;
    simulated_of(tester)->mendings++;
    return real && real->mend_shortcuts(real, sound);
}

static void free_simulated(struct tester *tester) {
    struct tester *real = simulated_of(tester)->real;
    if (real)
        real->free(real);
    free(simulated_of(tester)->slots);
    vec_release(&simulated_of(tester)->warmths);
    free(tester);
}

struct tester *simulated_tester_create(const struct simulation *simulation) {
    struct simulated *simulated = xcalloc(1, sizeof *simulated);
    simulated->tester = (struct tester){
        .workers = simulation->workers,
        .lanes = simulation->workers,
        .levels = simulation->levels,
        .first_seconds = simulation->first_seconds,
        .success_cost = 1,
        .reads_comments = true,
        .now = now,
        .submit = submit,
        .submit_chore = submit_chore,
        .run_in_chore = run_in_chore,
        .cancel = cancel,
        .is_queued = is_queued,
        .wait = wait_for_one,
        .find_flakiness = find_flakiness,
        .mend_shortcuts = mend_shortcuts,
        .free = free_simulated,
    };
    simulated->simulation = *simulation;
    simulated->slots = xcalloc((size_t)simulation->workers, sizeof *simulated->slots);
    return &simulated->tester;
}

// The real command's runs teach the tester, and a trial is for its effects. But a hang is too dear to repeat.
static bool is_recorded(const struct simulated *simulated, const struct test *test) {
    return simulated->records && !test->is_trial && !test->flags && test->part != ONLY_CHECKS &&
           (test->level || simulated->real->has_bound);
}

static void ask_real_tester(void *context, const struct test *test, struct outcome *outcome) {
    const struct simulated *simulated = context;
    struct tester *real = simulated->real;
    uint64_t way = (uint64_t)test->level + MAX_LEVELS * (uint64_t)test->part,
             key = mix_numbers(mix_numbers(test->candidate->hash, way), simulated->mendings);
    if (!is_recorded(simulated, test) || !records_read(simulated->records, key, outcome)) {
        real->submit(real, test);
        while (real->wait(real, 1, outcome) < 0) {
        }
        if (is_recorded(simulated, test) && outcome->verdict != VERDICT_CUT_SHORT &&
            (test->level || !outcome->objected))
            records_write(simulated->records, key, outcome);
    }
    outcome->seconds = LEAST_SECONDS + outcome->cpu_seconds;
}

struct tester *simulated_tester_around(struct tester *real, struct virtual_clock clock) {
    double even = clock.even_seconds;
    struct tester *tester = simulated_tester_create(&(struct simulation){
        clock.workers, real->levels, even ? even : fmin(real->first_seconds, clock.serial_seconds),
        .judge = ask_real_tester});
    simulated_of(tester)->simulation.context = tester;
    simulated_of(tester)->records = clock.records;
    tester->success_cost = even ? 1 : real->success_cost;
    tester->has_bound = real->has_bound;
    simulated_of(tester)->kept_warm_ups = clock.kept_warm_ups;
    for (size_t i = 0; i < clock.early_warm_ups->len; i++)
        vec_push(&simulated_of(tester)->warmths, (struct warmth){.key = clock.early_warm_ups->items[i]});
    tester->has_checks = real->has_checks;
    tester->reads_comments = real->reads_comments;
    simulated_of(tester)->real = real;
    simulated_of(tester)->even_seconds = even;
    simulated_of(tester)->now = even ? even : clock.serial_seconds + clock.shared_seconds / clock.workers;
    return tester;
}
