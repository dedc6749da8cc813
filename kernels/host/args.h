// Checking a kerf_attn_args against its problem.
#pragma once

#include <kerf/attention.h>

#include "common/base/error.h"

// Validates `given`, fills in every default and takes packed QKV apart. Fields of features that the problem
// lacks are an error when set, since ignoring them would give a wrong answer silently.
bool args_normalize(const kerf_attn_problem *problem, const kerf_attn_args *given, kerf_attn_args *args,
                    struct error *error);
