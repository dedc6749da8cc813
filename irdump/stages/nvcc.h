// Asking nvcc what it would run for a request.
#pragma once

#include "common/toolchain/nvcc_plan.h"
#include "irdump/dump/dump.h"

// `more` follows the request's flags and its source. Release the plan either way.
bool plan_with_nvcc(const struct request *request, const struct strlist *more, struct nvcc_plan *plan,
                    struct error *error);
