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

struct virtual_clock {
    int workers;
    // If not 0, what the first run, each test and each study take. Otherwise they last as long as their CPU
    // time.
    double even_seconds;
    double serial_seconds,
        shared_seconds;  // of calibration: what every worker waits for, and what they share out
    const char *records; // a folder for records.h, or NULL
    int kept_warm_ups;
    const warm_up_keys *early_warm_ups; // which calibration has made
};

// Plays the workers on the verdicts of a real tester, which it takes over and uses for one test at a time.
struct tester *simulated_tester_around(struct tester *real, struct virtual_clock clock);
