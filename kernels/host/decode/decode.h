// The decode family, and the two small kernels that go with it.
#pragma once

#include "kernels/device/shared/decode_order.h"
#include "kernels/host/plan.h"

extern const struct kernel_family decode_family;
// These accept no problem: their users ask for their modules directly.
extern const struct kernel_family append_family, merge_family;

// The warps of a block that stream keys on their own; see device/decode/team.cuh.
int decode_teams(const struct kernel_spec *spec);
bool decode_has_large_blocks(const struct kernel_spec *spec);
// Of one key and its value in shared memory.
int decode_key_bytes(const struct kernel_spec *spec);

// How a run is divided among blocks, without the pointers into the workspace.
struct decode_order decode_order_of(const struct kerf_attn_plan *plan, const struct attention_params *p);
int decode_columns(const struct attention_params *p, const struct decode_order *order);
// The most blocks that a balanced run has.
int decode_max_blocks(const struct kerf_attn_plan *plan);
