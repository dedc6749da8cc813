// The tester that runs an oracle's workers on this machine, each on a thread.
#pragma once

#include "autodd/testers/local/oracle.h"

// The oracle is calibrated, and outlives the tester.
struct tester *local_tester_create(struct oracle *oracle);

// Fills in what a tester says of its tests, as against its workers.
void local_describe_tests(const struct oracle *oracle, struct tester *tester);
