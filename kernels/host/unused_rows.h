// The kernel that follows a run with KERF_ATTN_CLEAR_UNUSED_ROWS.
#pragma once

#include "kernels/host/plan.h"

// It accepts no problem: a plan asks for its module directly.
extern const struct kernel_family unused_rows_family;

struct kernel_spec unused_rows_spec(const kerf_attn_problem *problem, const struct gpu *gpu);
kerf_status unused_rows_launch(const struct run *run, struct error *error);
