// The tensors and numbers that the user's functions read.
#pragma once

#include <kerf/attention.h>

#include "common/base/error.h"
#include "kernels/device/shared/extra.h"

bool extras_check_declarations(const kerf_attn_functions *functions, struct error *error);
// These two take a normalized problem.
bool extras_check_values(const kerf_attn_problem *problem, const kerf_extra_value *values,
                         struct error *error);
void extras_describe(const kerf_attn_problem *problem, const kerf_extra_value *values, struct extra *extras);
