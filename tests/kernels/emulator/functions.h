// Compiles the text of a plan's functions for the CPU, with the kernels' own dual numbers and extras.
#pragma once

#include "common/base/error.h"
#include "kernels/reference/reference.h"

// Sets call->functions. The call's problem is a plan's.
bool emulator_add_functions(struct ref_input *call, struct error *error);
