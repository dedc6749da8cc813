// The host side of device/score/classify.cu. A mask function that comes without a block selection gets one in
// each run, so that hidden blocks are skipped and visible ones cost nothing.
#pragma once

#include "kernels/host/plan.h"

extern const struct kernel_family classify_family;

// These take a normalized problem.
bool classifies_blocks(const kerf_attn_problem *problem);
struct kernel_spec classify_spec(const kerf_attn_problem *problem, const struct gpu *gpu);
size_t classify_workspace_bytes(const kerf_attn_problem *problem);

// Sets the sizes of the blocks, unless the caller has, and checks their number.
bool classify_choose_blocks(kerf_attn_problem *problem, struct error *error);
// Sets the first two sizes of the block mask.
void classify_size_mask(const kerf_attn_problem *problem, kerf_attn_args *args);
// Takes the mask's room from the start of the run's workspace, and points the run at it.
kerf_status classify_launch(struct run *run, struct error *error);
