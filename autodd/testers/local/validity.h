// The check that keeps "the compiler rejects valid code" about valid code: another command must accept it.
#pragma once

#include "autodd/testers/local/calibrate.h"

// Gives the oracle the command of --valid-with, or else for an ordinary diagnostic clang, or MLIR's tool
// without its passes, if that accepts the staged input.
enum calibration calibrate_validity(struct oracle *oracle, struct findings *findings);
