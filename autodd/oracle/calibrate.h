// The first runs, which teach an oracle how the input fails, how long that takes and how often it happens.
#pragma once

#include "autodd/oracle/oracle.h"

enum calibration {
    CALIBRATED,
    CALIBRATION_NO_FAILURE, // the input does not fail as described
    CALIBRATION_ERROR,      // also when interrupted
};

// What a calibration found out.
struct findings {
    struct strbuf output; // of the run that decided
    struct strlist notes; // sentences for the user
    struct error error;
};

enum calibration oracle_calibrate(struct oracle *oracle, const char *text, size_t len,
                                  struct findings *findings);
void findings_release(struct findings *findings);

// Sets the oracle's rate from `samples` real tests of a text that is known to fail, on all the workers, and
// returns how many of them failed. A flaky failure gets no shortcuts.
int oracle_measure_rate(struct oracle *oracle, const struct test *test, int samples);
