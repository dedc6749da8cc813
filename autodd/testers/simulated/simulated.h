// A tester on a virtual clock, for studying the search: any number of workers, no threads, and the same run
// every time. Each test is judged when it is submitted, and comes back when the clock has passed its time.
#pragma once

#include "autodd/model/tester.h"

struct simulation {
    int workers, levels;
    double first_seconds, chore_seconds;
    // Fills in a zeroed outcome, its seconds too.
    void (*judge)(void *context, const struct test *test, struct outcome *outcome);
    void *context;
};

struct tester *simulated_tester_create(const struct simulation *simulation);
