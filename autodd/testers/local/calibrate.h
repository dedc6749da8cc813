// The first runs, which teach an oracle how the input fails, how long that takes and how often it happens.
#pragma once

#include "autodd/testers/local/oracle.h"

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

enum calibration oracle_calibrate(struct oracle *oracle, const struct candidate *input,
                                  struct findings *findings);
// Its first step, which runs nothing: takes what the user has said of the failure.
bool oracle_choose_signature(struct oracle *oracle, struct error *error);
void findings_release(struct findings *findings);

// The usual limits on a test, from the input's own needs.
struct limits calibration_limits(const struct oracle *oracle, const struct observation *first,
                                 double least_timeout);
// The limits before anything is known, and always those that --hang and --memory set.
struct limits calibration_first_limits(const struct oracle *oracle, bool bounded);
