// Appending to the cache, with rotary embedding: a step in front of any forward family.
#pragma once

#include "kernels/host/plan.h"

// The kernel that a problem with KERF_ATTN_APPEND needs beside its family's.
struct kernel_spec append_spec(const kerf_attn_problem *problem, const struct gpu *gpu);
// For the rotated queries; 0 without rotary embedding.
size_t append_workspace_bytes(const kerf_attn_problem *problem);
// Takes its part off the front of the run's workspace, and points the run at the rotated queries.
kerf_status append_launch(struct run *run, struct error *error);
