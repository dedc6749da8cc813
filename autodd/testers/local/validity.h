// The check that keeps "the compiler rejects valid code" about valid code: another command must accept it.
#pragma once

#include "autodd/testers/local/calibrate.h"

// Gives the oracle the command of --valid-with, or else clang for an ordinary diagnostic, if it accepts the
// staged input.
enum calibration calibrate_validity(struct oracle *oracle, struct findings *findings);
