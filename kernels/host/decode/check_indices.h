// The checking mode: naming a length, slot, page number or block index that is out of range.
#pragma once

#include "kernels/host/plan.h"

// For normalized arguments whose index arrays are in host memory.
bool indices_are_valid(const kerf_attn_problem *problem, const kerf_attn_args *args, struct error *error);

// Checks a run if $KERF_CHECK_INDICES asks for it and the stream is not being captured.
kerf_status check_indices_if_asked(const struct run *run, struct error *error);
