// A tester on a virtual clock, for studying the search: any number of workers, no threads, and the same run
// every time. Each test comes back when the clock has passed its time.
#pragma once

#include "autodd/model/tester.h"

struct simulation {
    int workers, levels;
    double first_seconds;
    // Fills in a zeroed outcome, its seconds too.
    void (*judge)(void *context, const struct test *test, struct outcome *outcome);
    void *context;
};

struct tester *simulated_tester_create(const struct simulation *simulation);

// Plays `workers` on the verdicts of a real tester, which it takes over and uses for one test at a time. A
// test lasts as long as the CPU time that it took. The clock starts with the work that came before: of its
// `serial_seconds` each worker waits for all, and of its `shared_seconds` for a share.
struct tester *simulated_tester_around(struct tester *real, int workers, double serial_seconds,
                                       double shared_seconds);
