// The sizes of a decode kernel's shared memory, for the host that reserves it and the kernel that fills it.
#pragma once

#include "kernels/device/shared/block_set.h"
#include "kernels/device/shared/choices.h"

// The warps that share 16 rows, each with a slice of the head, so that queries and output fit in registers.
#define SLICES_OF(head_dim, head_dim_v)                                                                      \
    ((head_dim) > 256 || (head_dim_v) > 256 ? 4 : (head_dim) > 192 || (head_dim_v) > 128 ? 2 : 1)

// On Hopper, few sequences get blocks of eight one-warp teams, which work closely with their cluster.
#define IS_LARGE_BLOCK(arch, warps, team_warps) ((arch) == 90 && (warps) == 8 && (team_warps) == 1)

// Floats between rows of a result in shared memory; the padding spreads a fragment's rows over the banks.
#define RESULT_PITCH(head_dim_v) ((head_dim_v) + 8)

// A team's ring of tiles, which its result replaces at the end of a sequence. The next team's starts a
// swizzle anew.
#define RESULT_BYTES(tile_q, head_dim_v) (4 * RESULT_PITCH(head_dim_v) * (tile_q))
#define TEAM_BYTES_OF(ring, result) ((((ring) > (result) ? (ring) : (result)) + 1023) / 1024 * 1024)

// Two floats for each row of each warp, and for each row of the block.
#define RESULT_MASS_BYTES(warps) (2 * 16 * 8 * (warps))
#define SCORE_EXCHANGE_BYTES(warps, slices, tile_k) ((slices) > 1 ? 16 * 4 * (tile_k) * (warps) : 0)
#define BLOCK_SET_BYTES(sparse) ((sparse) ? 4 * BLOCK_SET_WORDS : 0)
